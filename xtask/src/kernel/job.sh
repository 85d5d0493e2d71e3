#!/bin/sh
# Runs inside the emulated machine, and leaves in /results what job.rs judges.
set -eu
mkdir /results
cd /results

say() { echo "[$(cut -d' ' -f1 /proc/uptime) s] $*"; }
fetch() { wget -q -O "$1" "http://127.0.0.1:9847/$2" 2>/dev/null; }
route() { fetch "$1" "api/v1/jvms/$java/$1"; }
is_done() { [ "$(grep -c '^> done' answers)" -gt "$asked" ]; }
has_frame() { route heap && grep -q '"spaces"' heap; }

# Gives up when a process that it needs has ended, or after so many tries.
await() {
  for _ in $(seq "$1"); do
    if eval "$2"; then return; fi
    kill -0 "$java" ${agent:+"$agent"} || break
    sleep 0.5
  done
  say "gave up waiting for: $2"
  cat answers
  return 1
}

ask() {
  say "$1"
  echo "$1" >&3
  asked=$((asked + 1))
  await 600 is_done
}

say "Linux $(uname -r)"
mkfifo commands
: >answers
"$JAVA_HOME/bin/java" -XX:+UseG1GC -Xms64m -Xmx64m -Xmn16m -XX:TieredStopAtLevel=1 \
  -Xlog:safepoint:file=safepoints:none -cp /classes Workload <commands 2>>answers &
java=$!
exec 3>commands
asked=0
await 600 is_done

say doctor
RUST_LOG=agent=debug /agent doctor --pid "$java" 2>examined || { cat examined && false; }

say attach
/agent --pid "$java" --json --listen 9847 --alloc-interval 64k >events 3>&- &
agent=$!
await 600 'fetch ready readyz'
await 60 has_frame

ask allocated
ask 'safepoints 1'
# Each request has frames gathered for 5 s, and so at the collections that follow.
(while route heap; do sleep 2; done) 3>&- &
watcher=$!
ask 'churn 100'
ask gc
ask allocated
kill "$watcher"
await 60 has_frame
ask 'spin 3'

say detach
kill "$agent"
wait "$agent"
exec 3>&-
wait "$java"

say "a container that is killed"
mkdir /groups
mount -t cgroup2 none /groups
echo +memory >/groups/cgroup.subtree_control
mkdir /groups/jvm
echo 256M >/groups/jvm/memory.max
sh -c 'echo $$ >/groups/jvm/cgroup.procs && exec "$@"' - \
  "$JAVA_HOME/bin/java" -Xmx32m -XX:TieredStopAtLevel=1 -cp /classes Native <commands 2>>answers &
java=$!
exec 3>commands
asked=$((asked + 1))
agent=
await 600 is_done
/agent --pid "$java" --json --listen 9847 >killed 3>&- &
agent=$!
await 600 'fetch ready readyz'
echo flood >&3
wait "$agent"
say end
