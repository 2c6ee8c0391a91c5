#!/bin/sh
# Usage: unshare --map-root-user --net sh veth.sh CPU FILTER PACKETS DUMP SENDER...
#
# Runs SENDER beside the device `near`, whose veth peer is in a second namespace. There dumpcap, on
# CPU, writes the first byte and the time of PACKETS that pass FILTER to DUMP.
# Both namespaces end with the script.
set -eu
PATH=$PATH:/usr/sbin:/sbin
cpu=$1 filter=$2 packets=$3 dump=$4
shift 4

unshare --net sleep 60 &
far=$!
trap 'kill "$far"' EXIT
while [ "$(readlink "/proc/$far/ns/net")" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
over_there() { nsenter --target "$far" --net "$@"; }

ip link add near address 02:00:00:00:00:01 type veth \
    peer name far address 02:00:00:00:00:02 netns "$far"
ip address add 192.0.2.1/24 dev near
ip link set near up
over_there ip address add 192.0.2.2/32 dev far # with no route back, it sends no ICMP errors
over_there ip link set far up

: >"$dump.log"
over_there timeout 30 taskset --cpu-list "$cpu" dumpcap -q -i far -f "$filter" -s 64 -B 256 \
    -c "$packets" -w "$dump.pcapng" 2>"$dump.log" &
observer=$!
until grep -q '^File: \|^dumpcap: ' "$dump.log"; do sleep 0.01; done
"$@"
wait "$observer" || { cat "$dump.log" >&2 && exit 1; }
editcap -F nsecpcap -s 1 "$dump.pcapng" "$dump"
