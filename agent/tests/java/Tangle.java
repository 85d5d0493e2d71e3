import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.SplittableRandom;

/**
 * Computes and allocates at the end of deep paths that never repeat, so its profiles are as large
 * as the agent lets them get. It speaks as Workload does, and works for as many milliseconds as a
 * line says.
 */
public final class Tangle {
    private static final int DEPTH = 250;
    private static final SplittableRandom TURNS = new SplittableRandom(1);
    private static volatile Object sink;

    private static final class AMazeOfTwistyLittlePassagesThatAreAllAlike {
        static int takeThePassageOnTheLeftAndCarryOnFromThere(int depth) {
            if (depth == 0) {
                return dig();
            }
            return TURNS.nextBoolean()
                    ? takeThePassageOnTheLeftAndCarryOnFromThere(depth - 1)
                    : takeThePassageOnTheRightAndCarryOnFromThere(depth - 1);
        }

        static int takeThePassageOnTheRightAndCarryOnFromThere(int depth) {
            return takeThePassageOnTheLeftAndCarryOnFromThere(depth) + 1;
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            long end = System.nanoTime() + 1_000_000 * Long.parseLong(line);
            while (System.nanoTime() < end) {
                AMazeOfTwistyLittlePassagesThatAreAllAlike.takeThePassageOnTheLeftAndCarryOnFromThere(DEPTH);
            }
            System.err.println("> done");
        }
    }

    private static int dig() {
        for (int i = 0; i < 64; i++) {
            sink = new long[128];
        }
        return 0;
    }
}
