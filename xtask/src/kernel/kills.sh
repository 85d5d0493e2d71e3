#!/bin/sh
# Runs inside the emulated machine, and leaves in /results what kills.rs judges.
set -eu
mkdir /results
cd /results

group=/sys/fs/cgroup/agent
# How long RCU leaves an idle processor alone. Raised, it holds a patch up for long enough to aim at.
delay=/sys/module/rcutree/parameters/jiffies_till_first_fqs
usual_delay=$(cat $delay)

say() { echo "[$(cut -d' ' -f1 /proc/uptime) s] $*"; }
# A cgroup's own lists leave out tasks that are dying.
is_gone() { ! grep -qs '^0::/agent' /proc/[0-9]*/cgroup; }
is_patching() { grep -qs register_for_each_vma /proc/[0-9]*/task/*/stack; }
has_attached() { grep -q '"type":"attached"' events; }

await() {
  for _ in $(seq 1200); do
    if eval "$1"; then return; fi
    sleep 0.1
  done
  say "gave up waiting for: $1"
  return 1
}

# Sends any signal, and waits until the kernel patches code. Fails if the given check passes first.
catch_before() {
  echo 250 >$delay
  [ -z "${2:-}" ] || kill "-$2" "$agent"
  until is_patching; do
    if "$1"; then
      say missed
      return 1
    fi
  done
}

start_agent() {
  : >events
  (
    echo 0 >$group/cgroup.procs
    exec /agent --pid "$java" --json --listen 0 --overhead-budget off >events
  ) &
  agent=$!
}

# Counts the bytes of libjvm's code that are not its file's.
compare() {
  grep 'r-xp.*/libjvm.so' "/proc/$java/maps" | while IFS=' -' read -r from to _ _ offset _ _ file; do
    pages=$(((0x$to - 0x$from) / 4096))
    dd if="/proc/$java/mem" of=/tmp/memory bs=4096 skip=$((0x$from / 4096)) count=$pages status=none
    dd if="$file" of=/tmp/file bs=4096 skip=$((0x$offset / 4096)) count=$pages status=none
    cmp -l /tmp/memory /tmp/file | wc -l >"$1"
  done
  say "$1: $(cat "$1") bytes differ"
}

kill_group() {
  if [ -e $group/cgroup.kill ]; then
    echo 1 >$group/cgroup.kill
  else
    xargs kill -KILL <$group/cgroup.procs || true
  fi
}

let_it_end() {
  echo "$usual_delay" >$delay
  wait "$agent" 2>/dev/null || true
  await is_gone
}

say "Linux $(uname -r)"
mkdir $group
mkfifo commands
: >answers
"$JAVA_HOME/bin/java" -XX:+UseG1GC -Xmx64m -Xint -cp /classes Workload <commands 2>>answers &
java=$!
exec 3>commands
await "grep -q '^> done' answers"

# As when a service manager has run out of patience.
while :; do
  start_agent
  await has_attached
  compare at_work
  if catch_before is_gone TERM; then break; fi
  let_it_end
done
kill_group
let_it_end
compare coming_off

while :; do
  start_agent
  if catch_before has_attached; then break; fi
  kill "$agent"
  let_it_end
done
kill -KILL "$agent"
let_it_end
compare going_on
