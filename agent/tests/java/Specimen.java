import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryUsage;
import java.util.concurrent.locks.LockSupport;

/**
 * Comes to rest in a known state, and says what that is. It takes commands as Workload does.
 * One thread makes a few objects, and then parks below compiled and inlined calls.
 */
public final class Specimen extends Thread {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final Object[] HELD = new Object[2000];
    private static final Object[] MADE = new Object[8];
    private static volatile boolean parks;
    private static PrintStream out;

    /** The only class that is compiled. */
    static final class Calls {
        static int outer(int number) {
            return inner(number + 1)
                    + 1;
        }

        static int inner(int number) {
            rest();
            return number;
        }
    }

    static final class Fields {
        long first;
        Object second;
        byte third;
    }

    private Specimen(String name) {
        super(name);
        setDaemon(true);
    }

    public static void main(String[] arguments) throws Exception {
        out = new PrintStream(System.err, true, "UTF-8");
        Thread.currentThread().setName("a name in Latin-1, and too long for the kernel: é");
        Specimen specimen = new Specimen("標本");
        // This loads the classes too, whose mirrors would otherwise be among the specimen's objects.
        specimen.run();
        LockSupport.parkNanos(1);
        for (int i = 0; i < 30_000; i++) {
            Calls.outer(i);
        }
        for (int i = 0; i < HELD.length; i++) {
            HELD[i] = new byte[i == 0 ? 3 << 20 : 1000];
        }
        System.gc();
        parks = true;
        specimen.start();
        while (specimen.getState() != State.WAITING) {
            Thread.sleep(1);
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        say("done");
        while (input.readLine() != null) {
            describe(specimen);
            say("done");
        }
    }

    @Override
    public void run() {
        // An array first: for an instance, JDK 8's interpreter would not take a TLAB.
        MADE[0] = new byte[13];
        MADE[1] = new Fields();
        MADE[2] = new long[5];
        MADE[3] = new String[3];
        MADE[4] = new Object();
        MADE[5] = new char[0];
        MADE[6] = new int[7][];
        MADE[7] = new short[1001];
        Calls.outer(0);
    }

    static void rest() {
        while (parks) {
            LockSupport.park();
        }
    }

    // The replacement of getId is not in JDK 8.
    @SuppressWarnings("deprecation")
    private static void describe(Specimen specimen) {
        HotSpotDiagnosticMXBean options = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        for (String flag : new String[] {"MaxHeapSize", "ObjectAlignmentInBytes", "UseCompressedOops"}) {
            say(flag, options.getVMOption(flag).getValue());
        }
        say("command", System.getProperty("sun.java.command"));
        say("vm", System.getProperty("java.vm.name"));
        say("started", ManagementFactory.getRuntimeMXBean().getStartTime());
        say("allocated", THREADS.getThreadAllocatedBytes(specimen.getId()));
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            say("thread", thread.getName());
        }
        for (StackTraceElement it : specimen.getStackTrace()) {
            say("frame", it.getClassName(), it.getMethodName(), it.getFileName(), it.getLineNumber());
        }
        for (Object object : MADE) {
            say("object", object.getClass().getTypeName());
        }
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            MemoryUsage usage = pool.getUsage();
            say("pool", pool.getName(), usage.getUsed(), usage.getCommitted(), usage.getMax());
        }
    }

    private static void say(Object... fields) {
        StringBuilder line = new StringBuilder();
        for (Object field : fields) {
            line.append(line.length() == 0 ? "> " : "|").append(field);
        }
        out.println(line);
    }
}
