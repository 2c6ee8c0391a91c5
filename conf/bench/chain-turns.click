// Takes turns between the arms behind the Switch in chain, and counts the packets of rx and tx.

choose :: Script(TYPE PASSIVE, write chain/choice.switch $1);
reading :: Script(TYPE PASSIVE, return $(rx.count) $(tx.count));
require(library turns.click);
