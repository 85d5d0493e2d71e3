import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/**
 * Ways of allocating that mislead a sampler. It speaks as Workload does: "start NAME SEED" begins
 * one, and "truth" tells the bytes that the methods first, second and third have allocated.
 */
public final class Patterns {
    private static final int KIB = 1024;
    private static final AtomicLongArray TRUTH = new AtomicLongArray(3);
    private static final ThreadLocal<List<Object>> KEPT = ThreadLocal.withInitial(LinkedList::new);
    private static final String TEXT = String.join("", Collections.nCopies(KIB - 16, "x"));
    private static volatile Object sink;

    private interface Routine {
        void run(Random random) throws Exception;
    }

    public static void main(String[] arguments) throws Exception {
        System.err.println("> done");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            if (words[0].equals("start")) {
                start(routine(words[1]), Long.parseLong(words[2]));
            }
            for (int i = 0; i < TRUTH.length(); i++) {
                System.err.println("> " + TRUTH.get(i));
            }
            System.err.println("> done");
        }
        System.exit(0);
    }

    private static Routine routine(String name) {
        switch (name) {
            case "turns": return Patterns::turns;
            case "twins": return Patterns::twins;
            case "tiny": return Patterns::tiny;
            case "visitors": return Patterns::visitors;
            case "crowd": return Patterns::crowd;
            case "bursts": return Patterns::bursts;
            case "parked": return Patterns::parked;
            case "requests": return Patterns::requests;
            case "lookalike": return Patterns::lookalike;
            case "shared": return Patterns::shared;
            default: throw new IllegalArgumentException(name);
        }
    }

    private static void start(Routine routine, long seed) {
        new Thread(null, () -> {
            try {
                routine.run(new Random(seed));
            } catch (Exception failure) {
                failure.printStackTrace();
                System.exit(1);
            }
        }, "routine", 256 << 10).start();
    }

    private static void first(int kibibytes) {
        sink = new byte[kibibytes * KIB - 16];
        TRUTH.addAndGet(0, kibibytes * KIB);
    }

    private static void second(int kibibytes) {
        sink = new long[kibibytes * KIB / 8 - 2];
        TRUTH.addAndGet(1, kibibytes * KIB);
    }

    private static Object third(int kibibytes) {
        TRUTH.addAndGet(2, kibibytes * KIB);
        return new int[kibibytes * KIB / 4 - 4];
    }

    /** Every TLAB can end at the same object. */
    private static void turns(Random random) throws InterruptedException {
        for (;; Thread.sleep(1)) {
            for (int i = 20 + random.nextInt(20); i > 0; i--) {
                first(11);
                second(6);
                sink = third(3);
            }
        }
    }

    /** As turns, with objects of one class and size. */
    private static void twins(Random random) throws InterruptedException {
        for (;; Thread.sleep(1)) {
            for (int i = 20 + random.nextInt(20); i > 0; i--) {
                for (int k = 0; k < 11; k++) {
                    first(1);
                }
                for (int k = 0; k < 6; k++) {
                    sink = secondLikeFirst();
                }
                for (int k = 0; k < 3; k++) {
                    sink = thirdLikeFirst();
                }
            }
        }
    }

    private static Object secondLikeFirst() {
        TRUTH.addAndGet(1, KIB);
        return new byte[KIB - 16];
    }

    private static final class Link {
        long value;
    }

    /** As twins, with objects of three words. */
    private static void tiny(Random random) throws InterruptedException {
        for (;; Thread.sleep(1)) {
            int turns = 800 + random.nextInt(800);
            for (int i = 0; i < turns; i++) {
                for (int k = 0; k < 11; k++) {
                    sink = firstLink(k);
                }
                for (int k = 0; k < 6; k++) {
                    sink = secondLink(k);
                }
                for (int k = 0; k < 3; k++) {
                    sink = thirdLink(k);
                }
            }
            TRUTH.addAndGet(0, 11 * 24 * turns);
            TRUTH.addAndGet(1, 6 * 24 * turns);
            TRUTH.addAndGet(2, 3 * 24 * turns);
        }
    }

    private static Link firstLink(int value) {
        Link link = new Link();
        link.value = value;
        return link;
    }

    private static Link secondLink(int value) {
        Link link = new Link();
        link.value = value;
        return link;
    }

    private static Link thirdLink(int value) {
        Link link = new Link();
        link.value = value;
        return link;
    }

    /** Half comes from threads that end before they fill a TLAB. */
    private static void visitors(Random random) throws InterruptedException {
        for (;; Thread.sleep(3 + random.nextInt(5))) {
            for (int i = 0; i < 800; i++) {
                first(1);
            }
            Thread visitor = new Thread(() -> {
                for (int i = 0; i < 800; i++) {
                    second(1);
                }
            });
            visitor.start();
            visitor.join();
        }
    }

    /** So many threads that each fills a TLAB only now and then. */
    private static void crowd(Random seeds) {
        for (int member = 0; member < 500; member++) {
            start(random -> {
                for (;;) {
                    Thread.sleep(random.nextInt(500));
                    for (int i = 0; i < 100; i++) {
                        if (random.nextInt(10) == 0) {
                            second(1);
                        } else {
                            first(1);
                        }
                    }
                }
            }, seeds.nextLong());
        }
    }

    /** One site is steady, and the other has nearly as much in one second of each five. */
    private static void bursts(Random random) throws InterruptedException {
        long began = System.nanoTime() - random.nextInt(5000) * 1_000_000L;
        for (;; Thread.sleep(1)) {
            boolean isBurst = (System.nanoTime() - began) / 1_000_000_000 % 5 == 0;
            for (int i = 0; i < 250; i++) {
                second(1);
                for (int k = 0; isBurst && k < 4; k++) {
                    first(1);
                }
            }
        }
    }

    /** Virtual threads allocate while nearly all their frames are in the heap. */
    private static void parked(Random random) throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        for (;; Thread.sleep(3 + random.nextInt(5))) {
            start.invoke(null, (Runnable) Patterns::largeRequest);
            start.invoke(null, (Runnable) Patterns::smallRequest);
        }
    }

    private static void largeRequest() {
        descend(40, 60, 1, 2, 3, 4, 5);
    }

    private static void smallRequest() {
        descend(40, 20, 5, 4, 3, 2, 1);
    }

    /** It has more arguments than there are registers for. */
    private static void descend(int depth, int count, long a, long b, long c, long d, long e) {
        if (depth > 0) {
            descend(depth - 1, count, b, c, d, e, a);
            return;
        }
        for (int wait = 0; wait < 10; wait++) {
            LockSupport.parkNanos(20_000_000);
            for (int i = 0; i < count; i++) {
                first(1);
            }
        }
    }

    /** Each request is the same, and leaks 1% of what it allocates. */
    private static void requests(Random random) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        for (;; Thread.sleep(1 + random.nextInt(3))) {
            pool.execute(() -> {
                for (int i = 0; i < 198; i++) {
                    first(1);
                }
                KEPT.get().add(third(2));
            });
        }
    }

    /** The leak's objects are of the class and size of the garbage. */
    private static void lookalike(Random random) throws InterruptedException {
        for (;; Thread.sleep(1)) {
            for (int i = 0; i < 300; i++) {
                if (random.nextInt(100) == 0) {
                    KEPT.get().add(thirdLikeFirst());
                } else {
                    first(1);
                }
            }
        }
    }

    private static Object thirdLikeFirst() {
        TRUTH.addAndGet(2, KIB);
        return new byte[KIB - 16];
    }

    /** Three lines allocate through one method of the JDK. Two leak, and the busiest keeps nothing. */
    private static void shared(Random random) throws InterruptedException {
        List<Object> kept = new ArrayList<>();
        for (;; Thread.sleep(2)) {
            for (int i = 0; i < 20; i++) {
                int lot = random.nextInt(20);
                if (lot < 2) {
                    kept.add(audit());
                } else if (lot < 3) {
                    kept.add(history());
                } else {
                    sink = render();
                }
            }
        }
    }

    private static char[] audit() {
        return TEXT.toCharArray();
    }

    private static char[] history() {
        return TEXT.toCharArray();
    }

    private static char[] render() {
        return TEXT.toCharArray();
    }
}
