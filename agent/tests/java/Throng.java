/**
 * Keeps many threads allocating at different depths, until it is killed. Each ends after a while,
 * and another takes its place.
 */
public final class Throng {
    private static final int THREADS = 16;
    private static final int OBJECTS_IN_A_LIFE = 5_000;
    private static final Object[] KEPT = new Object[2_000];

    public static void main(String[] arguments) {
        System.err.println("> done");
        for (int place = 0; place < THREADS; place++) {
            start(place);
        }
    }

    private static void start(int place) {
        new Thread(() -> {
            for (int i = 0; i < OBJECTS_IN_A_LIFE; i++) {
                KEPT[i % KEPT.length] = allocate(place, i % 3_000);
            }
            if (place == 0) {
                System.gc();
            }
            start(place);
        }).start();
    }

    private static Object allocate(int depth, int bytes) {
        return depth == 0 ? new byte[bytes] : allocate(depth - 1, bytes);
    }
}
