import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Makes pauses on demand: "safepoints MILLISECONDS" or "collections MILLISECONDS". */
final class Pauses implements Load {
    private final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    private final List<GarbageCollectorMXBean> collectors = ManagementFactory.getGarbageCollectorMXBeans();
    /** The latest objects survive each collection, as a service's requests in flight do. */
    private final Object[] inFlight = new Object[1024];

    @Override
    public String answer(String[] command) {
        long end = System.nanoTime() + Long.parseLong(command[1]) * 1_000_000;
        switch (command[0]) {
            case "safepoints": stopUntil(end); break;
            case "collections": collectUntil(end); break;
            default: throw new IllegalArgumentException(command[0]);
        }
        return "{}";
    }

    /** The search for deadlocks is a safepoint with next to no work in it. */
    private void stopUntil(long end) {
        while (System.nanoTime() < end) {
            threads.findMonitorDeadlockedThreads();
            LockSupport.parkNanos(500_000);
        }
    }

    /** Makes at least one collection, however short the time. */
    private void collectUntil(long end) {
        long before = collections();
        while (System.nanoTime() < end || collections() == before) {
            for (int index = 0; index < inFlight.length; index++) {
                inFlight[index] = new byte[32 + index % 256];
            }
        }
    }

    private long collections() {
        return collectors.stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }
}
