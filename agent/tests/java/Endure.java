import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** The loads of the reliability trials. It speaks as Workload does. */
public final class Endure {
    private static final int SEEDS = 8;
    /** So many of the latest copies stay loaded, which gives the agent time to name them. */
    private static final int LOADED_COPIES = 2000;

    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final Set<String> RESULTS = new ConcurrentSkipListSet<>();
    private static final List<Thread> LOADS = new ArrayList<>();
    private static final Queue<Object> COPIES = new ArrayDeque<>();
    private static final AtomicInteger TURNS = new AtomicInteger();
    private static volatile boolean isStopping;
    public static volatile Object sink;

    private interface Step {
        void run(int turn) throws Exception;
    }

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        say("done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            switch (words[0]) {
                case "start": start(step(words[1])); break;
                case "stop": stop(); break;
                case "results": RESULTS.forEach(Endure::say); break;
                default: repeat(step(words[0]), Integer.parseInt(words[1]), words.length > 2 ? Long.parseLong(words[2]) : 0);
            }
            say("done");
        }
    }

    private static Step step(String name) {
        switch (name) {
            case "compute": return turn -> RESULTS.add(turn % SEEDS + " " + compute(turn % SEEDS));
            case "gc": return turn -> System.gc();
            case "safepoints": return turn -> THREADS.findMonitorDeadlockedThreads();
            case "threads": return turn -> inThread("short-" + TURNS.getAndIncrement(), Endure::briefly);
            case "classes": return turn -> runCopy(TURNS.getAndIncrement());
            case "reloads": return turn -> runCopy(turn % 200);
            case "latecomer": return turn -> inThread("latecomer", Endure::latecomer);
            default: throw new IllegalArgumentException(name);
        }
    }

    private static void say(Object answer) {
        System.err.println("> " + answer);
    }

    /** At a rate of 0, as fast as can be. Answers with the nanoseconds that it took. */
    private static void repeat(Step step, int count, long perSecond) throws Exception {
        long began = System.nanoTime();
        for (int turn = 0; turn < count; turn++) {
            if (perSecond > 0) {
                LockSupport.parkNanos(began + turn * 1_000_000_000L / perSecond - System.nanoTime());
            }
            step.run(turn);
        }
        say(System.nanoTime() - began);
    }

    /** Repeats a step in the background until "stop". */
    private static void start(Step step) {
        Thread load = new Thread(() -> {
            try {
                for (int turn = 0; !isStopping; turn++) {
                    step.run(turn);
                    Thread.sleep(5);
                }
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        });
        load.setDaemon(true);
        load.start();
        LOADS.add(load);
    }

    private static void stop() throws InterruptedException {
        isStopping = true;
        for (Thread load : LOADS) {
            load.join();
        }
        LOADS.clear();
        isStopping = false;
    }

    /** Depends on the seed alone, and on every byte of objects that live through collections. */
    private static long compute(int seed) {
        Random random = new Random(seed);
        TreeMap<String, double[]> table = new TreeMap<>();
        long sum = 0;
        for (int i = 0; i < 4000; i++) {
            double[] row = new double[i % 2000 == 1999 ? 100_000 : 1 + random.nextInt(200)];
            Arrays.fill(row, StrictMath.sqrt(random.nextDouble()));
            double[] replaced = table.put("row " + random.nextInt(2000), row);
            sum = 31 * sum + Arrays.hashCode(replaced);
        }
        for (double[] row : table.values()) {
            sum = 31 * sum + Arrays.hashCode(row);
        }
        return sum;
    }

    private static void inThread(String name, Runnable work) throws InterruptedException {
        Thread thread = new Thread(work, name);
        thread.start();
        thread.join();
    }

    private static void briefly() {
        for (int i = 0; i < 100; i++) {
            sink = new int[500];
        }
    }

    private static void latecomer() {
        for (int i = 0; i < 50_000; i++) {
            sink = new long[500];
        }
    }

    /** Copied under names that differ in the number. Each copy allocates only arrays of itself. */
    public static final class Copy0000000 implements Runnable {
        public Copy0000000() {}

        @Override
        public void run() {
            for (int i = 0; i < 32; i++) {
                sink = new Copy0000000[2000];
            }
        }
    }

    private static void runCopy(int number) throws IOException, ReflectiveOperationException {
        ByteArrayOutputStream file = new ByteArrayOutputStream();
        try (InputStream input = Endure.class.getResourceAsStream("Endure$Copy0000000.class")) {
            for (int next = input.read(); next >= 0; next = input.read()) {
                file.write(next);
            }
        }
        String renamed = file.toString("ISO-8859-1").replace("Copy0000000", "Copy" + (1_000_000 + number));
        byte[] bytes = renamed.getBytes(StandardCharsets.ISO_8859_1);
        Class<?> copy = new ClassLoader() {
            Class<?> define() {
                return defineClass(null, bytes, 0, bytes.length);
            }
        }.define();
        ((Runnable) copy.getConstructor().newInstance()).run();
        COPIES.add(copy);
        if (COPIES.size() > LOADED_COPIES) {
            COPIES.remove();
        }
    }
}
