import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Holds memory in the ways that real leaks do. It takes commands as Workload does. */
public final class Leaks {
    private static final String SECRET = "swordfish";
    /** With its header, a payload takes 1 KiB or a little less. */
    private static final int PAYLOAD = 1000;
    private static final int POOL = 4;

    static final Map<String, Session> SESSIONS = new ConcurrentHashMap<>();
    static final Bus BUS = new Bus();
    static final ThreadLocal<List<byte[]>> SCRATCH = ThreadLocal.withInitial(ArrayList::new);
    static final List<Class<?>> PLUGINS = new ArrayList<>();
    static final List<byte[]> LEFT = new ArrayList<>();
    static final List<byte[]> RIGHT = new ArrayList<>();
    static final Lru RECENT = new Lru();
    static volatile Link head;
    static Object[] pile;
    static SoftReference<List<byte[]>> soft;
    static WeakReference<List<byte[]>> weak;
    static volatile Object sink;

    static final class Session {
        final long[] cart = new long[PAYLOAD / 8];
    }

    static final class Bus {
        final List<Runnable> listeners = new CopyOnWriteArrayList<>();
    }

    static final class Link {
        Link next;
        Link previous;
        final int[] payload = new int[PAYLOAD / 4];
    }

    /** Neither of its fields alone keeps the entries. */
    static final class Lru {
        final Map<Integer, Link> index = new HashMap<>();
        Link newest;
    }

    static final class Doomed {
        final byte[] payload = payload();

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            rest();
        }
    }

    static final class PluginLoader extends ClassLoader {
        final byte[] jar = new byte[64 * PAYLOAD];

        Class<?> define() throws IOException {
            ByteArrayOutputStream file = new ByteArrayOutputStream();
            DataOutputStream out = new DataOutputStream(file);
            out.writeInt(0xcafebabe);
            out.writeInt(52);
            out.writeShort(5);
            for (String name : new String[] {"Plugin", "java/lang/Object"}) {
                out.write(1);
                out.writeUTF(name);
            }
            out.write(new byte[] {7, 0, 1, 7, 0, 2, 0, 1, 0, 3, 0, 4, 0, 0, 0, 0, 0, 0, 0, 0});
            return defineClass("Plugin", file.toByteArray(), 0, file.size());
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            // An amount of memory is in KiB.
            obey(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 0);
            System.err.println("> done");
        }
    }

    private static void obey(String command, int amount) throws Exception {
        switch (command) {
            case "map": repeat(amount, () -> SESSIONS.put(SECRET + SESSIONS.size(), new Session())); break;
            case "listeners": repeat(amount / 16, Leaks::listen); break;
            case "threadlocal": fillThreadLocals(amount); break;
            case "chain": repeat(amount, Leaks::prepend); break;
            case "lru": repeat(amount, Leaks::remember); break;
            case "scatter": scatter(amount); break;
            case "local": start("keeper", () -> keep(amount)); break;
            case "busy": start("spinner", () -> spin(amount)); break;
            case "loaders": loadPlugins(amount / 64); break;
            case "finalizer": repeat(amount, () -> sink = new Doomed()); sink = null; break;
            case "shared": LEFT.addAll(payloads(amount)); RIGHT.addAll(LEFT); break;
            case "soft": soft = new SoftReference<>(payloads(amount)); break;
            case "weak": weak = new WeakReference<>(payloads(amount)); break;
            case "garbage": sink = payloads(amount); sink = null; break;
            case "churn": daemon("churner", () -> churn(amount)); break;
            case "grow": daemon("grower", () -> grow(amount)); break;
            case "expire": daemon("cache", () -> expire(amount)); break;
            case "jni": System.load(System.getProperty("library")); pin(payloads(amount)); break;
            case "virtual": keepInVirtualThread(amount); break;
            case "thrash": thrash(); break;
            case "gc": System.gc(); break;
            case "collections": System.err.println("> " + collections()); break;
            default: throw new IllegalArgumentException(command);
        }
    }

    /** Makes a global reference, and forgets it. */
    private static native void pin(Object object);

    private static byte[] payload() {
        byte[] payload = new byte[PAYLOAD];
        System.arraycopy(SECRET.getBytes(), 0, payload, 0, SECRET.length());
        return payload;
    }

    private static List<byte[]> payloads(int count) {
        List<byte[]> payloads = new ArrayList<>();
        repeat(count, () -> payloads.add(payload()));
        return payloads;
    }

    private static void listen() {
        char[] history = new char[8 * PAYLOAD];
        BUS.listeners.add(() -> sink = history);
    }

    private static void fillThreadLocals(int amount) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(POOL, task -> {
            Thread thread = Executors.defaultThreadFactory().newThread(task);
            thread.setName("worker-" + System.identityHashCode(thread));
            thread.setDaemon(true);
            return thread;
        });
        CountDownLatch done = new CountDownLatch(POOL);
        repeat(POOL, () -> pool.execute(() -> {
            SCRATCH.get().addAll(payloads(amount / POOL));
            done.countDown();
        }));
        done.await();
    }

    private static void prepend() {
        Link link = new Link();
        link.next = head;
        head = link;
    }

    private static void remember() {
        Link link = new Link();
        link.next = RECENT.newest;
        if (link.next != null) {
            link.next.previous = link;
        }
        RECENT.newest = link;
        RECENT.index.put(RECENT.index.size(), link);
    }

    /** Each link is in a TLAB of its own. */
    private static void scatter(int count) throws InterruptedException {
        for (int done = 0; done < count; done++) {
            daemon("scatterer", Leaks::remember).join();
        }
    }

    /** Its loop has it compiled, so that the list is in a compiled frame. */
    private static void keep(int amount) {
        List<byte[]> kept = new ArrayList<>();
        for (long turn = 0; ; turn++) {
            if (kept.size() < amount) {
                kept.add(payload());
            } else if (turn > 300_000) {
                Thread.currentThread().setPriority(Thread.MIN_PRIORITY);
            }
            LockSupport.parkNanos(turn > 300_000 ? 1_000_000_000 : 0);
        }
    }

    /** It never stands still. */
    private static void spin(int amount) {
        List<byte[]> kept = payloads(amount);
        Thread.currentThread().setPriority(Thread.MIN_PRIORITY);
        for (long turn = 0; ; turn++) {
            sink = kept.get((int) (turn % amount)).clone();
        }
    }

    private static void loadPlugins(int count) throws IOException {
        for (int i = 0; i < count; i++) {
            PLUGINS.add(new PluginLoader().define());
        }
    }

    /** Makes so many KiB of garbage in each millisecond. The chain's head is always young. */
    private static void churn(int amount) {
        for (prepend(); ; LockSupport.parkNanos(1_000_000)) {
            repeat(amount, () -> sink = new byte[PAYLOAD]);
            replaceHead();
        }
    }

    private static void replaceHead() {
        Link link = new Link();
        link.next = head.next;
        head = link;
    }

    /** Leaks so many KiB a second. */
    private static void grow(int amount) {
        for (;; LockSupport.parkNanos(100_000_000)) {
            for (int i = 0; i < amount / 10; i++) {
                SESSIONS.put(SECRET + SESSIONS.size(), new Session());
            }
        }
    }

    /** Keeps each payload for a second, by when it has been promoted. */
    private static void expire(int amount) {
        byte[][] cache = new byte[amount][];
        for (int at = 0; ; at = (at + 1) % amount) {
            cache[at] = payload();
            LockSupport.parkNanos(at % (amount / 10) == 0 ? 100_000_000 : 0);
        }
    }

    private static void keepInVirtualThread(int amount) throws Exception {
        Runnable task = () -> {
            List<byte[]> kept = payloads(amount);
            LockSupport.park();
            sink = kept;
        };
        Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        while (thread.getState() != Thread.State.WAITING) {
            Thread.sleep(10);
        }
    }

    /** Fills the heap with small objects, lets go of a few, and then makes garbage for ever. */
    private static void thrash() {
        CountDownLatch full = new CountDownLatch(1);
        daemon("churner", () -> {
            while (full.getCount() > 0) {
                LockSupport.parkNanos(10_000_000);
            }
            for (Object[] ring = null; ; ) {
                try {
                    ring = ring == null ? new Object[1000] : ring;
                    for (int at = 0; at < ring.length; at++) {
                        ring[at] = new byte[200];
                    }
                } catch (OutOfMemoryError error) {
                    // JDK 27's Parallel finds no room in what was dropped, and collects all the more.
                    ring = null;
                }
            }
        });
        long count = 0;
        try {
            for (;; count++) {
                pile = new Object[] {pile, new byte[200]};
            }
        } catch (OutOfMemoryError error) {
            for (long dropped = count / 40; dropped > 0; dropped--, count--) {
                pile = (Object[]) pile[0];
            }
        }
        System.err.print("> ");
        System.err.println(count);
        full.countDown();
    }

    private static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    /** Returns once the thread has lowered its priority, which is how it says that it is ready. */
    private static void start(String name, Runnable task) throws InterruptedException {
        for (Thread thread = daemon(name, task); thread.getPriority() > Thread.MIN_PRIORITY; ) {
            Thread.sleep(10);
        }
    }

    private static Thread daemon(String name, Runnable task) {
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static void repeat(int times, Runnable task) {
        for (int i = 0; i < times; i++) {
            task.run();
        }
    }

    private static void rest() {
        for (;;) {
            LockSupport.park();
        }
    }
}
