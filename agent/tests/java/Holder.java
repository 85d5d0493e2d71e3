import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;

/** Fills regions and pages of a chosen size. It takes commands as Workload does. */
public final class Holder {
    private static final List<byte[]> HELD = new ArrayList<>();
    private static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            switch (words[0]) {
                case "hold": hold(Integer.parseInt(words[1]), Integer.parseInt(words[2])); break;
                case "thin": thin(); break;
                case "storm": storm(Integer.parseInt(words[1])); break;
                case "gc": System.gc(); break;
                default: throw new IllegalArgumentException(line);
            }
            System.err.println("> done");
        }
    }

    private static void hold(int count, int kibibytes) {
        for (int i = 0; i < count; i++) {
            HELD.add(new byte[kibibytes << 10]);
        }
    }

    /** Lets go of every third array. */
    private static void thin() {
        for (int i = 0; i < HELD.size(); i += 3) {
            HELD.set(i, null);
        }
    }

    /** Makes garbage for so many seconds, and so one young collection after another. */
    private static void storm(int seconds) {
        for (long end = System.nanoTime() + seconds * 1_000_000_000L; System.nanoTime() < end; ) {
            sink = new byte[16 << 10];
        }
    }
}
