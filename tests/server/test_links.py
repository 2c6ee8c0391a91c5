"""A replay on the emulated server whose link is down, comes up late, or is lost."""

from cabled import FRAMES, start_chain, start_replay
from emulated_server import in_server_test

pytestmark = in_server_test

ENDS = ("igb-client", "igb-dut")


def test_a_link_that_stays_down_is_an_error_and_not_loss(guest):
    guest.set_link("off", *ENDS)
    replay = start_replay(guest, "igb", "LINK_TIMEOUT=1").wait(status=1)
    assert "error: the link of port 0 is still down after LINK_TIMEOUT, 1 s" in replay.stderr
    assert (replay.counts()["sent"], replay.counts()["lost"]) == ("0", "0")


def test_a_replay_waits_for_a_link_that_comes_up_late(guest):
    guest.set_link("off", *ENDS)
    chain = start_chain(guest, "igb", 1, "SIMULATE=8").wait_for("the link of port 0 is down")
    replay = start_replay(guest, "igb", "SETTLE=0", "LINK_TIMEOUT=200")
    replay.wait_for("the link of port 0 is down")
    guest.set_link("on", *ENDS)
    counts = replay.wait().counts()
    assert (counts["received"], counts["lost"]) == (str(FRAMES), "0")
    chain.wait_for("the link of port 0 is up")


def test_a_link_that_is_lost_ends_the_replay_and_is_counted_at_the_chain(guest):
    more = 'Script(label more, wait 10ms, goto more $(lt $(rx.count) 2000), print "flowing");'
    chain = start_chain(guest, "igb", 1, "SIMULATE=8", more=more)
    replay = start_replay(guest, "igb", "LOOPS=0")
    chain.wait_for("flowing\n")
    guest.set_link("off", *ENDS)
    assert "error: the link of port 0 went down during the replay" in replay.wait(status=1).stderr
    chain.wait_for("the link of port 0 is down")
    assert chain.stop().counts()["link_losses"] == "1"
