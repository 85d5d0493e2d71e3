import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * A JVM that is its own Java agent. For each number that it is given, it redefines a class so that
 * its code is on that line, allocates there, and answers with the line in its own stack trace.
 */
public final class Swap {
    private static Instrumentation instrumentation;
    private static volatile Object sink;

    /** Each method has one line, so that each table of lines has one entry. */
    static final class Moved {
        static Object make(int length) { return new byte[length]; }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] arguments) throws Exception {
        byte[] file = Files.readAllBytes(Paths.get(Swap.class.getResource("Swap$Moved.class").toURI()));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        System.err.println("> done");
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            ByteBuffer moved = ByteBuffer.wrap(file.clone());
            for (int at = 0; at + 10 <= file.length; at++) {
                // Such a table: 6 bytes, 1 entry, and from bytecode 0 on. Its line follows.
                if (moved.getLong(at) == 0x0000_0006_0001_0000L) {
                    moved.putShort(at + 8, Short.parseShort(line));
                }
            }
            instrumentation.redefineClasses(new ClassDefinition(Moved.class, moved.array()));
            // Frees the earlier version, so that the next can get its addresses.
            System.gc();
            for (int i = 0; i < 20_000; i++) {
                sink = Moved.make(2000);
                if (i % 1000 == 0) {
                    // The agent takes 1,000 samples a second, and a share needs some hundreds.
                    Thread.sleep(15);
                }
            }
            // Too large to go unsampled, so it tells when all before it has been reported.
            sink = new long[1 << 20];
            try {
                Moved.make(-1);
            } catch (NegativeArraySizeException expected) {
                System.err.println("> " + expected.getStackTrace()[0].getLineNumber());
            }
            System.err.println("> done");
        }
    }
}
