import java.lang.reflect.Array;
import java.util.concurrent.locks.LockSupport;

/** A Workload beside things that are easily confused: overloads, long thread names and many sites. */
public final class Alike {
    private static final int CLASSES = 150;
    private static final long[] FROM = new long[1 << 16];
    private static final long[] TO = new long[FROM.length];
    private static volatile Object sink;

    private static long mix(int rounds) {
        long state = 1;
        for (int i = 0; i < rounds; i++) {
            state = state * 6364136223846793005L + i;
        }
        return state;
    }

    private static long mix(String seed, int[] rounds) {
        long state = seed.length();
        for (int i = 0; i < rounds[0]; i++) {
            state = state * 2862933555777941757L + i;
        }
        return state;
    }

    /** Compiled code leaves this to a stub. */
    private static void copy() {
        System.arraycopy(FROM, 0, TO, 0, FROM.length);
    }

    private static void work() {
        Class<?> element = byte.class;
        for (int i = 0; i < CLASSES; i++) {
            Object array = Array.newInstance(element, 2000);
            element = array.getClass();
            sink = array;
            copy();
            sink = mix(5000) + mix("seed", new int[] {5000});
        }
    }

    public static void main(String[] arguments) throws Exception {
        String padding = new String(new char[300]).replace('\0', 'x');
        for (String name : new String[] {"pool-" + padding + "1" + padding, "pool-" + padding + "2" + padding}) {
            Thread thread = new Thread(() -> {
                while (true) {
                    work();
                    LockSupport.parkNanos(20_000_000);
                }
            }, name);
            thread.setDaemon(true);
            thread.start();
        }
        Workload.main(arguments);
    }
}
