import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/**
 * A service at a steady pace. "mix N" gives N% of the work to one handler and one line, and the
 * rest to two others; a tenth of the bytes are always a third line's. "counts" tells the bytes of
 * the three lines and the CPU time of the two handlers.
 */
public final class Mix {
    private static final long REQUEST_NS = 4_000_000;
    private static final int STEPS = 1_200_000;
    private static final long[] COUNTS = new long[5];
    private static final Random RANDOM = new Random();
    private static volatile int percent = 50;
    private static volatile Object sink;
    private static volatile long number;

    public static void main(String[] arguments) throws Exception {
        Thread worker = new Thread(Mix::serve, "worker");
        worker.setDaemon(true);
        worker.start();
        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            if (line.startsWith("mix ")) {
                percent = Integer.parseInt(line.substring(4));
            } else {
                synchronized (COUNTS) {
                    for (long count : COUNTS) {
                        System.err.println("> " + count);
                    }
                }
            }
            System.err.println("> done");
        }
    }

    private static void serve() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        for (long due = System.nanoTime(); ; due += REQUEST_NS) {
            LockSupport.parkNanos(due - System.nanoTime());
            due = Math.max(due, System.nanoTime() - 25 * REQUEST_NS);
            boolean isSearch = RANDOM.nextInt(100) < percent;
            long[] bytes = new long[3];
            for (int part = 0; part < 400; part++) {
                int words = 64 + RANDOM.nextInt(256);
                int line = RANDOM.nextInt(10) == 0 ? 2 : RANDOM.nextInt(100) < percent ? 0 : 1;
                sink = line == 0 ? results(words) : line == 1 ? order(words) : audit(words);
                bytes[line] += 16 + 8 * words;
            }
            long began = threads.getCurrentThreadCpuTime();
            number = isSearch ? search(number) : checkout(number);
            long took = threads.getCurrentThreadCpuTime() - began;
            synchronized (COUNTS) {
                for (int line = 0; line < 3; line++) {
                    COUNTS[line] += bytes[line];
                }
                COUNTS[isSearch ? 3 : 4] += took;
            }
        }
    }

    private static Object results(int words) {
        return new long[words];
    }

    private static Object order(int words) {
        return new double[words];
    }

    private static Object audit(int words) {
        return new int[2 * words];
    }

    private static long search(long state) {
        for (long step = 0; step < STEPS; step++) {
            state = (state ^ state >>> 7) * 31 + step;
        }
        return state;
    }

    private static long checkout(long state) {
        for (long step = 0; step < STEPS; step++) {
            state = (state ^ state >>> 9) * 33 + step;
        }
        return state;
    }
}
