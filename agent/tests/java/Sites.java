import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.function.IntSupplier;

/**
 * A JVM whose allocation sites are known. It speaks as Workload does. "start NAME" repeats a
 * routine on a thread of its own until "stop"; tests find lines by the comments at their ends.
 */
public final class Sites {
    /** Longer than the kernel's names, and with what quoting has to survive. */
    private static final String THREAD = "worker \"é\" with a long name";

    private static final Random RANDOM = new Random(1);
    private static final List<Object> KEPT = new ArrayList<>();
    private static final List<Object> DROPPED = new ArrayList<>();
    private static final Object[] CACHE = new Object[20_000];
    private static volatile Object sink;
    private static volatile boolean isRunning;
    private static volatile boolean isResting;
    private static Thread worker;
    private static int turn;

    public static void main(String[] arguments) throws Exception {
        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            switch (words[0]) {
                case "start": start(words[1]); break;
                case "stop": isRunning = false; worker.join(); break;
                case "rest": rest(); break;
                case "allocated": System.err.println("> " + allocated()); break;
                case "keep": keep(Integer.parseInt(words[1])); break;
                case "drop": DROPPED.clear(); break;
                case "garbage": garbage(Integer.parseInt(words[1]) << 10); break;
                case "gc": System.gc(); break;
                default: throw new IllegalArgumentException(line);
            }
            System.err.println("> done");
        }
        isRunning = false;
    }

    private static void start(String routine) {
        isRunning = true;
        worker = new Thread(() -> {
            try {
                while (isRunning) {
                    run(routine); // run
                    while (isResting && isRunning) {
                        Thread.sleep(50);
                    }
                }
            } catch (Exception failure) {
                failure.printStackTrace();
                System.exit(1);
            }
        }, THREAD);
        worker.start();
    }

    /** Returns once the workers have stopped allocating. They stay alive. */
    private static void rest() throws InterruptedException {
        isResting = true;
        for (long before = 0; allocated() - before > 100_000; Thread.sleep(200)) {
            before = allocated();
        }
    }

    private static long allocated() {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        return Arrays.stream(threads.getThreadAllocatedBytes(threads.getAllThreadIds())).sum();
    }

    private static void run(String routine) throws Exception {
        switch (routine) {
            case "shares": shares(); break; // shares
            case "lockstep": lockstep(); break;
            case "sizes": sizes(); break;
            case "leaking": service(true); break;
            case "hoarding": hoard(); break;
            case "sound": service(false); break;
            case "lambdas": lambdas(); break;
            case "text": sink = Long.toBinaryString(RANDOM.nextLong()); break; // calls the JDK
            case "deep": recurse(2000); break;
            case "deoptimised": deoptimised(); break;
            case "loaders": loaders(); break;
            case "copies": KEPT.add(runNewCopy()); break;
            case "virtual": virtualThreads(); break;
            case "calls": calls(); break;
            case "spin": spin(); break;
            default: throw new IllegalArgumentException(routine);
        }
    }

    /** Of 1,024, 256 and 128 bytes, 7, 8 and 8 times in 23: 70, 20 and 10% of the bytes. */
    private static void shares() {
        for (int i = 0; i < 1000; i++) {
            int lot = RANDOM.nextInt(23);
            if (lot < 7) {
                sink = new long[126]; // seventy
            } else if (lot < 15) {
                sink = inlined(); // calls twenty
            } else {
                sink = new Wide(); // ten
            }
        }
    }

    private static byte[] inlined() {
        return new byte[240]; // twenty
    }

    private static final class Wide {
        long a, b, c, d, e, f, g, h, i, j, k, l, m, n;

        Wide() {}
    }

    /** The same shares, in strict turns. */
    private static void lockstep() {
        for (int i = 0; i < 1000; i++) {
            sink = new long[7 * 128 - 2]; // longs
            sink = new int[2 * 256 - 4]; // ints
            sink = new short[512 - 8]; // shorts
        }
    }

    /** A third each: small, large, and larger than any TLAB. */
    private static void sizes() {
        for (int i = 0; i < 4096; i++) {
            sink = new byte[1024 - 16]; // small
            if (RANDOM.nextInt(256) == 0) {
                sink = new int[(64 << 10) - 4]; // large
            }
        }
        sink = new long[(512 << 10) - 2]; // huge
    }

    /** Interleaves objects that stay with those that will go, so that compaction has to move them. */
    private static void keep(int mebibytes) throws InterruptedException {
        for (int i = 0; i < mebibytes << 10; i++) {
            for (int lot = RANDOM.nextInt(4); lot == 0; lot = RANDOM.nextInt(2)) {
                DROPPED.add(new byte[2 * (1024 - 8)]); // dropped
            }
            KEPT.add(new byte[1024 - 16]); // kept
            garbage(RANDOM.nextInt(4));
            if (i % 128 == 0) {
                // Leaves the sampling, whose rate is limited, time for enough samples.
                Thread.sleep(1);
            }
        }
    }

    private static void garbage(int kibibytes) {
        for (int i = 0; i < kibibytes; i++) {
            sink = new byte[1024 - 16]; // garbage
        }
    }

    private static void hoard() throws InterruptedException {
        for (int i = 0; i < 10; i++) {
            KEPT.add(new byte[1024 - 16]); // hoarded
        }
        Thread.sleep(1);
    }

    /** Beside garbage: 5% goes through a cache of a fixed size, and 1% may leak. */
    private static void service(boolean leaks) throws InterruptedException {
        for (int i = 0; i < 2000; i++) {
            int lot = RANDOM.nextInt(100);
            if (lot == 0) {
                sink = new byte[1024 - 16]; // leak
                if (leaks) {
                    KEPT.add(sink);
                }
            } else if (lot <= 5) {
                CACHE[turn++ % CACHE.length] = new byte[1024 - 16]; // cache
            } else {
                garbage(1);
            }
        }
        Thread.sleep(2);
    }

    private static void lambdas() {
        for (int i = 0; i < 1000; i++) {
            long a = i;
            long b = ~i;
            if (RANDOM.nextBoolean()) {
                IntSupplier captures = () -> (int) (a * b); // captures
                sink = captures;
            } else {
                Runnable allocates = () -> sink = new int[4]; // in a lambda
                allocates.run(); // calls a lambda
            }
        }
    }

    private static void recurse(int depth) {
        if (depth > 0) {
            recurse(depth - 1);
        } else {
            garbage(1000);
        }
    }

    private static class Shape {
        Shape() {}

        int sides() {
            return 0;
        }
    }

    private static final class Square extends Shape {
        Square() {}

        @Override
        int sides() {
            return 4;
        }
    }

    /** Has a method compiled on the assumption that there is one Shape, and then breaks it. */
    private static void deoptimised() throws ClassNotFoundException {
        Shape shape = new Shape();
        for (int i = 0; i <= 100_000; i++) {
            assumesOneShape(shape, i / 100_000);
        }
    }

    private static void assumesOneShape(Shape shape, int isTime) throws ClassNotFoundException {
        turn += shape.sides();
        loadAndAllocate(isTime); // assumes one shape
    }

    /** Its caller stays deoptimised for as long as it runs. */
    private static void loadAndAllocate(int isTime) throws ClassNotFoundException {
        if (isTime == 1) {
            Class.forName("Sites$Square");
            while (isRunning) {
                garbage(1000);
            }
        }
    }

    /** Copied under names that differ in the number. Each copy allocates only arrays of itself. */
    public static final class Copy000000 implements Callable<Object> {
        public static volatile Object last;

        public Copy000000() {}

        @Override
        public Object call() {
            for (int i = 0; i < 30_000; i++) {
                last = new Copy000000[64]; // in a copy
            }
            return null;
        }
    }

    /** Loads, compiles and unloads classes, so that their memory and their code's is used again. */
    private static void loaders() throws Exception {
        runNewCopy();
        if (turn % 2 == 0) {
            System.gc();
        }
    }

    private static Class<?> runNewCopy() throws Exception {
        ByteArrayOutputStream file = new ByteArrayOutputStream();
        try (InputStream input = Sites.class.getResourceAsStream("Sites$Copy000000.class")) {
            for (int next = input.read(); next >= 0; next = input.read()) {
                file.write(next);
            }
        }
        String name = "Copy" + (100_000 + turn++);
        byte[] bytes = file.toString("ISO-8859-1").replace("Copy000000", name).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> copy = new ClassLoader() {
            Class<?> define() {
                return defineClass("Sites$" + name, bytes, 0, bytes.length);
            }
        }.define();
        ((Callable<?>) copy.getConstructor().newInstance()).call();
        return copy;
    }

    /** By reflection, so that JDK 8 can compile it. */
    private static void virtualThreads() throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        List<Thread> threads = new ArrayList<>();
        for (Runnable task : Collections.<Runnable>nCopies(20, Sites::yieldAndAllocate)) {
            threads.add((Thread) start.invoke(null, task));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void yieldAndAllocate() {
        for (int i = 0; i < 20; i++) {
            Thread.yield();
            shares(); // after a yield
        }
    }

    /** Methods so short that most of their time goes on building and leaving frames. */
    private static void calls() {
        for (int i = 0; i < 100_000; i++) {
            turn = outer(turn);
        }
    }

    private static int outer(int value) {
        return inner(value) + inner(value + 1);
    }

    private static int inner(int value) {
        return value * 31;
    }

    /** Three quarters of the time in one method, and a quarter in another. */
    private static void spin() {
        sink = heavy(RANDOM.nextInt(600_000)) + light(RANDOM.nextInt(200_000));
    }

    private static long heavy(int rounds) {
        long value = rounds;
        for (int i = 0; i < rounds; i++) {
            value = value * 6364136223846793005L ^ value >>> 17;
        }
        return value;
    }

    private static long light(int rounds) {
        long value = rounds;
        for (int i = 0; i < rounds; i++) {
            value = value * 6364136223846793005L ^ value >>> 17;
        }
        return value;
    }
}
