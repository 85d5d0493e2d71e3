import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/**
 * A JVM whose promotion is known: it keeps objects of 1 KiB in a table, long enough for each to be
 * promoted once, and all else dies at once. It is spoken to as Workload is.
 */
public final class Tenure {
    private static final int BYTES = 1024 - 16;
    private static final List<GarbageCollectorMXBean> COLLECTORS =
            ManagementFactory.getGarbageCollectorMXBeans();
    private static final Object[] TABLE = new Object[64 << 10];
    private static Object[] ballast = new Object[0];
    private static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        // From here on nothing that the JVM itself keeps is young.
        run("settle 1".split(" "));
        System.gc();
        System.err.println("> done");
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            run(line.split(" "));
            System.err.println("> done");
        }
    }

    private static void run(String[] words) {
        int amount = Integer.parseInt(words[1]);
        switch (words[0]) {
            case "keep": keep(amount, Integer.parseInt(words[2]), Integer.parseInt(words[3])); break;
            case "ballast": ballast(amount); break;
            case "humongous": humongous(amount); break;
            case "settle": settle(amount); break;
            default: throw new IllegalArgumentException(words[0]);
        }
    }

    /** Fills so many slots, a stride apart, and drops three objects for each. */
    private static void keep(int count, int first, int stride) {
        for (int i = 0; i < count; i++) {
            TABLE[first + i * stride] = new byte[BYTES];
            for (int dropped = 0; dropped < 3; dropped++) {
                sink = new byte[BYTES];
            }
        }
    }

    /** Takes so many regions of 1 MiB, with objects that are never young. */
    private static void ballast(int regions) {
        ballast = new Object[regions];
        for (int i = 0; i < regions; i++) {
            ballast[i] = new byte[900 << 10];
        }
    }

    private static void humongous(int count) {
        for (int i = 0; i < count; i++) {
            sink = new byte[1300 << 10];
        }
    }

    /** Makes garbage until there have been so many more collections. */
    private static void settle(int more) {
        for (long goal = collections() + more; collections() < goal; ) {
            for (int i = 0; i < 256; i++) {
                sink = new byte[BYTES];
            }
        }
    }

    private static long collections() {
        long count = 0;
        for (GarbageCollectorMXBean collector : COLLECTORS) {
            count += collector.getName().contains("Concurrent") ? 0 : collector.getCollectionCount();
        }
        return count;
    }
}
