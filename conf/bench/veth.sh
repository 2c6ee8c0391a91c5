#!/bin/sh
# Usage: unshare --map-root-user --net sh veth.sh CPU PACKETS DUMP SENDER...
#
# Runs SENDER beside the device `near`, whose veth peer is in a second namespace. There tcpdump, on
# CPU, writes the times of the first PACKETS datagrams to DUMP. Both namespaces end with the script.
set -eu
PATH=$PATH:/usr/sbin:/sbin
cpu=$1 packets=$2 dump=$3
shift 3

unshare --net sleep 60 &
far=$!
trap 'kill "$far"' EXIT
while [ "$(readlink "/proc/$far/ns/net")" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
over_there() { nsenter --target "$far" --net "$@"; }

ip link add near address 02:00:00:00:00:01 type veth \
    peer name far address 02:00:00:00:00:02 netns "$far"
ip address add 192.0.2.1/24 dev near
ip link set near up
over_there ip address add 192.0.2.2/24 dev far
over_there ip link set far up

: >"$dump.log"
over_there timeout 30 taskset --cpu-list "$cpu" tcpdump -Z root -i far --nano -s 1 -B 262144 \
    -c "$packets" -w "$dump" udp 2>"$dump.log" &
observer=$!
until grep -q '^tcpdump: ' "$dump.log"; do sleep 0.01; done
"$@"
wait "$observer"
