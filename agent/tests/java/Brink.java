import java.io.BufferedReader;
import java.io.InputStreamReader;

/** For each line that it reads, takes its collector to the end of the heap and back. */
public final class Brink {
    private static Object[] kept;
    private static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        do {
            System.err.println("> done");
        } while (input.readLine() != null && overflow());
    }

    private static boolean overflow() throws InterruptedException {
        Thread brief = new Thread(() -> sink = new byte[1 << 20]);
        brief.start();
        brief.join();
        System.gc();
        try {
            while (true) {
                kept = new Object[] {kept, new byte[20_000]};
                sink = new byte[20_000];
            }
        } catch (OutOfMemoryError expected) {
            kept = null;
            sink = new IllegalStateException(expected);
        }
        System.gc();
        return true;
    }
}
