#!/bin/sh
# Runs inside the emulated machine, and leaves in /results what stress.rs judges.
# Each of three JVMs has one agent after another, and an agent with --all visits them all.
set -eu
mkdir /results
cd /results

# In hundredths of a second.
ticks() {
  read -r uptime _ </proc/uptime
  echo "${uptime%.*}${uptime#*.}"
}
hundredths() { printf '%d.%02d' $(($1 / 100)) $(($1 % 100)); }
now() { echo $(($(ticks) / 100)); }
say() { echo "[$(now) s] $*"; }
fail() {
  say "$*" | tee -a faults
  exit 1
}
# For up to so many seconds, by the clock's last digits.
dawdle() { sleep "$(hundredths $(($(ticks) % 100 * $1)))"; }
# For so many rounds at least, so that every way to end comes once however slow the machine is.
goes_on() { [ ! -e faults ] && { [ "$round" -lt "$1" ] || [ "$(now)" -lt "$end" ]; }; }

# Reads descriptor 3 up to a line with this text. Nothing here polls, which on a slow machine would
# leave no time for anything else.
await() {
  while read -r line <&3; do
    case $line in *"$1"*) return ;; esac
  done
  fail "$lane: ended before it said $1: $(cat "$lane.errors" "$lane.said")"
}

copy_the_rest() {
  cat <&3 >"$1" &
  copier=$!
  exec 3<&-
}

# Sends a signal, and insists on the status that comes of it.
finish() {
  [ -z "$2" ] || kill "-$2" "$1" || true
  status=0
  wait "$1" 2>/dev/null || status=$?
  [ "$status" = "$3" ] || fail "$lane: status $status, not $3: $(cat "$lane.errors" "$lane.said")"
}

# As nice, which busybox lacks.
meekly() {
  read -r own _ </proc/self/stat
  renice 19 "$own"
  exec "$@"
}

start_java() {
  # With the smallest TLABs the threads spend most of their time in the probes, and are preempted
  # there. They give way to the agents, which would otherwise hardly get a turn.
  meekly "$JAVA_HOME/bin/java" "-XX:+Use${lane}GC" -Xms48m -Xmx48m -XX:TieredStopAtLevel=1 \
    -XX:TLABSize=2k -XX:-ResizeTLAB -cp /classes Throng >"$lane.java" 2>&1 &
  java=$!
  exec 3<"$lane.java"
  await '> done'
  copy_the_rest "$lane.said"
}

start_agent() {
  began=$(ticks)
  /agent --json --listen 0 --alloc-interval 16k "$@" >"$lane.pipe" 2>"$lane.errors" &
  agent=$!
  exec 3<"$lane.pipe"
}

let_it_work() {
  await '"type":"attached"'
  attaching=$(($(ticks) - began))
  say "$lane, round $round: attached"
  # Thousands of TLABs come between two collections.
  for _ in 1 2; do await '"type":"pause"'; done
  copy_the_rest "$lane.events"
  dawdle 2
  # Links are numbered in the order in which they are made.
  cat "/proc/$agent/fdinfo/"* 2>/dev/null | grep '^link_id' >>links || true
}

note() {
  wait "$copier"
  # A summary takes several writes, so each lane has its own file.
  grep '"type":"summary"' "$lane.events" >>"$lane.summaries" || true
  echo "$1" >>endings
  say "$lane, round $round: $1"
  round=$((round + 1))
}

one_jvm() {
  round=0
  start_java
  while goes_on 2; do
    # A budget has the agent take its allocation probes off and put them on again all the time.
    budget=$(echo 'off 20% 5%' | cut -d' ' -f$(((round + $1) % 3 + 1)))
    start_agent --pid "$java" --overhead-budget "$budget"
    case $(((round + $1) % 4)) in
    0)
      let_it_work
      finish "$agent" TERM 0
      note stopped
      ;;
    1)
      let_it_work
      finish "$agent" KILL 137
      note killed
      ;;
    2)
      let_it_work
      echo "$(grep -c '\[uprobes' "/proc/$java/maps") in $lane" >>mappings
      finish "$java" KILL 137
      finish "$agent" '' 0
      note jvm_killed
      start_java
      ;;
    3)
      # Probes go on towards the end of an attach.
      copy_the_rest "$lane.events"
      sleep "$(hundredths $((attaching * (60 + $(ticks) % 40) / 100)))"
      finish "$agent" KILL 137
      note killed_early
      ;;
    esac
  done
  # The agent with --all needs a JVM until its last round.
  until [ -e all.ended ] || [ -e faults ]; do sleep 1; done
  finish "$java" KILL 137
}

all_jvms() {
  round=0
  while goes_on 1; do
    start_agent --all --overhead-budget 10%
    let_it_work
    dawdle 10
    if [ $((round % 2)) = 0 ]; then
      finish "$agent" TERM 0
      note stopped
    else
      finish "$agent" KILL 137
      note killed
    fi
  done
  touch all.ended
}

say "Linux $(uname -r), for ${LASTS:?} s or more"
end=$(($(now) + LASTS))
lanes=
turn=0
for lane in G1 Parallel Serial all; do
  touch $lane.errors $lane.said
  mkfifo $lane.pipe $lane.java
  if [ $lane = all ]; then all_jvms; else one_jvm $turn; fi &
  lanes="$lanes $!"
  turn=$((turn + 1))
done
for lane in $lanes; do wait "$lane"; done
cat ./*.summaries >summaries
