import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.nio.ByteBuffer;
import java.util.concurrent.CountDownLatch;

/** Runs out of memory in each way that a JVM can. It speaks as Workload does. */
public final class Dying {
    private static final int KIB = 1024;
    private static final byte[] DONE = {'>', ' ', 'd', 'o', 'n', 'e', '\n'};
    /** A library may have one ready, which says nothing of its being thrown. */
    private static final class Prepared {
        static final Error ERROR = new OutOfMemoryError();
    }

    private static final class OutOfDirectMemoryError extends OutOfMemoryError {
        private static final long serialVersionUID = 1;
    }

    private static Object[] kept;
    private static long links;
    private static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        answer();
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            run(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 1);
            answer();
        }
    }

    /** Allocates nothing. */
    private static void answer() {
        System.err.write(DONE, 0, DONE.length);
    }

    private static void run(String command, int amount) throws Exception {
        switch (command) {
            case "fill": fill(amount); break;
            case "leak": leak(amount); break;
            case "churn": churn(amount); break;
            case "strain": strain(amount); break;
            case "release": kept = null; break;
            case "prepare": sink = Prepared.ERROR; break;
            case "throw": throwOthers(amount); break;
            case "die": keep(Long.MAX_VALUE); break;
            default: meet(command, amount);
        }
    }

    private static void keep(long more) {
        for (long i = 0; i < more; i++, links++) {
            kept = new Object[] {kept, new byte[KIB]}; // site: keep
        }
    }

    private static void free(long kibibytes) {
        for (long i = 0; i < kibibytes; i++, links--) {
            kept = (Object[]) kept[0];
        }
    }

    /** Leaves so many KiB of the heap free. */
    private static void fill(int kibibytes) {
        try {
            keep(Long.MAX_VALUE);
        } catch (OutOfMemoryError expected) {
            free(kibibytes);
        }
    }

    /** Says "full" once the heap is. */
    private static void leak(int kibibytes) {
        try {
            keep(kibibytes);
            churn(4 * kibibytes);
        } catch (OutOfMemoryError expected) {
            free(KIB);
            System.err.println("> full");
        }
    }

    private static void churn(int kibibytes) {
        for (int i = 0; i < kibibytes; i++) {
            try {
                sink = new byte[KIB];
            } catch (OutOfMemoryError possible) {
                sink = null;
            }
        }
    }

    /** By the clock, so that on no machine the waits between commands are much of the time. */
    private static void strain(int seconds) {
        for (long end = System.nanoTime() + seconds * 1_000_000_000L; System.nanoTime() < end; ) {
            churn(KIB);
        }
    }

    /** Each time in a new thread, and says how many errors those caught. */
    private static void meet(String kind, int times) throws InterruptedException {
        CountDownLatch left = new CountDownLatch(times);
        for (int i = 0; i < times; i++) {
            Thread thread = new Thread(() -> {
                try {
                    provoke(kind);
                } catch (OutOfMemoryError | InvocationTargetException expected) {
                    left.countDown();
                } catch (ReflectiveOperationException unexpected) {
                    throw new IllegalStateException(unexpected);
                }
            }, "asker");
            thread.start();
            thread.join();
        }
        System.err.println("> " + (times - left.getCount()));
    }

    private static void provoke(String kind) throws ReflectiveOperationException {
        switch (kind) {
            case "heap_space": sink = new byte[1 << 30]; break; // site: heap_space
            case "array_size": sink = new long[Integer.MAX_VALUE]; break; // site: array_size
            case "direct_buffer": sink = ByteBuffer.allocateDirect(1 << 30); break; // site: direct_buffer
            case "subclass": throw new OutOfDirectMemoryError(); // site: subclass
            case "native_thread": new Thread(null, null, "vast", 1L << 60).start(); break; // site: native_thread
            case "other": throw new OutOfMemoryError("hunter2"); // site: other
            default:
                Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
                field.setAccessible(true);
                Object unsafe = field.get(null);
                unsafe.getClass().getMethod("allocateMemory", long.class).invoke(unsafe, 1L << 60); // site: native_memory
        }
    }

    private static void throwOthers(int thousands) {
        for (int i = 0; i < thousands * 1000; i++) {
            sink = new IllegalStateException();
        }
    }
}
