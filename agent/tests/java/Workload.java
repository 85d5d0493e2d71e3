import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryUsage;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import javax.management.NotificationEmitter;
import javax.management.openmbean.CompositeData;

/**
 * The JVM under test. It takes one command a line, and answers on standard error with lines that
 * start with "> " and then "> done". Standard output is left to the JVM's log.
 */
public final class Workload {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final List<GarbageCollectorMXBean> COLLECTORS =
            ManagementFactory.getGarbageCollectorMXBeans();
    private static final List<String> NOTIFIED = new CopyOnWriteArrayList<>();
    private static final List<String> ACTIONS = new CopyOnWriteArrayList<>();
    private static final AtomicLong ALLOCATED_BY_ENDED_THREADS = new AtomicLong();
    private static final List<Object> RETAINED = new ArrayList<>();
    private static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        for (GarbageCollectorMXBean collector : COLLECTORS) {
            ((NotificationEmitter) collector).addNotificationListener((notification, unused) -> {
                GarbageCollectionNotificationInfo info =
                        GarbageCollectionNotificationInfo.from((CompositeData) notification.getUserData());
                ACTIONS.add(info.getGcName() + "|" + info.getGcAction() + "|" + info.getGcCause());
                NOTIFIED.add(info.getGcName() + "|" + info.getGcCause());
            }, null, null);
        }
        say("done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            run(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 0);
            say("done");
        }
    }

    private static void run(String command, int amount) throws Exception {
        switch (command) {
            case "churn": churn(amount); break;
            case "retain": retain(amount); break;
            case "hoard": hoard(amount); break;
            case "overreach": overreach(amount); break;
            case "threads": shortThreads(amount); break;
            case "loaders": loaders(amount); break;
            case "spin": spin(amount); break;
            case "gc": System.gc(); break;
            case "safepoints": safepoints(amount); break;
            case "allocated": say(allocated()); break;
            case "collections": collections(NOTIFIED); break;
            case "actions": collections(ACTIONS); break;
            case "pools": pools(); break;
            default: throw new IllegalArgumentException(command);
        }
    }

    private static void say(Object answer) {
        System.err.println("> " + answer);
    }

    private static Thread start(Runnable work) {
        Thread thread = new Thread(() -> {
            work.run();
            long self = THREADS.getThreadAllocatedBytes(id(Thread.currentThread()));
            ALLOCATED_BY_ENDED_THREADS.addAndGet(self);
        });
        thread.start();
        return thread;
    }

    // Its replacement is not in JDK 8.
    @SuppressWarnings("deprecation")
    private static long id(Thread thread) {
        return thread.getId();
    }

    /** Two threads allocate so many MiB each, of every size and several lifetimes. */
    private static void churn(int mebibytes) throws InterruptedException {
        Runnable work = () -> {
            Object[] survivors = new Object[24_000];
            for (int i = 0; i < mebibytes * 1024; i++) {
                byte[] small = new byte[24 + i % 2000];
                sink = small;
                if (i % 8 == 0) {
                    survivors[i / 8 % survivors.length] = small;
                }
                if (i % 40_000 == 39_999) {
                    sink = new byte[3 << 20];
                    THREADS.dumpAllThreads(false, false);
                }
            }
        };
        Thread first = start(work);
        start(work).join();
        first.join();
    }

    /** Keeps so many MiB of small objects, among garbage both small and humongous. */
    private static void retain(int mebibytes) {
        for (int i = 0; i < mebibytes * 1024; i++) {
            RETAINED.add(new byte[1024 - 16]);
            sink = new byte[i % 1024 == 0 ? 5 << 20 : 4000];
        }
    }

    /** Keeps so many MiB that a method of the JDK allocates. */
    private static void hoard(int mebibytes) {
        for (int i = 0; i < mebibytes * 128; i++) {
            RETAINED.add(ByteBuffer.allocate(8192 - 16).array());
        }
    }

    /** Asks for so many MiB at once, and survives not getting them. */
    private static void overreach(int mebibytes) {
        try {
            sink = new byte[mebibytes << 20];
        } catch (OutOfMemoryError expected) {
            sink = null;
        }
    }

    /** Threads that end after using a sliver of their first TLAB. */
    private static void shortThreads(int count) throws InterruptedException {
        for (int i = 0; i < count; i++) {
            start(() -> sink = new byte[100_000]).join();
        }
    }

    /** Loads a class in each of so many loaders, and lets two in three of them go. */
    private static void loaders(int count) throws ClassNotFoundException {
        URL[] path = {Workload.class.getProtectionDomain().getCodeSource().getLocation()};
        List<Object> loaded = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            (i % 3 == 0 ? RETAINED : loaded).add(new URLClassLoader(path, null).loadClass("Workload"));
        }
        sink = loaded.size();
    }

    /** Computes for so many seconds of CPU time, and so takes as many samples on any machine. */
    private static void spin(int seconds) {
        long end = THREADS.getCurrentThreadCpuTime() + seconds * 1_000_000_000L;
        long state = 1;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 1_000_000; i++) {
                state = state * 6364136223846793005L + i;
            }
        }
        sink = state;
    }

    private static void safepoints(int count) {
        for (int i = 0; i < count; i++) {
            THREADS.findMonitorDeadlockedThreads();
        }
    }

    private static long allocated() {
        long total = ALLOCATED_BY_ENDED_THREADS.get();
        for (long bytes : THREADS.getThreadAllocatedBytes(THREADS.getAllThreadIds())) {
            total += Math.max(bytes, 0);
        }
        return total;
    }

    /** Every collection so far, as collector|cause or collector|action|cause. */
    private static void collections(List<String> lines) throws InterruptedException {
        long count = COLLECTORS.stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
        while (NOTIFIED.size() < count) {
            Thread.sleep(10);
        }
        lines.forEach(Workload::say);
    }

    /** Each pool, as name|used|committed|max. */
    private static void pools() {
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            MemoryUsage usage = pool.getUsage();
            say(pool.getName() + "|" + usage.getUsed() + "|" + usage.getCommitted() + "|" + usage.getMax());
        }
    }
}
