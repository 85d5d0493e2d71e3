import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.LongAdder;

/** Threads that do little but allocate small, short-lived objects. A unit of work is one order. */
final class Allocate implements Load {
    private static final int BATCH = 256;
    private static final int WARM_UP_BATCHES = 20_000;
    private final LongAdder orders = new LongAdder();

    static Allocate start(int threads) {
        Allocate load = new Allocate();
        // Among many busy threads, the compilers would get too little time to finish.
        for (long seed = 1, batches = 0; batches < WARM_UP_BATCHES; batches++) {
            seed = batch(seed);
        }
        // A thread has its name in the kernel only once it has run.
        Phaser named = new Phaser(threads + 1);
        for (int index = 0; index < threads; index++) {
            Load.background("allocate-" + index, () -> {
                named.arriveAndAwaitAdvance();
                load.run();
            });
        }
        named.arriveAndAwaitAdvance();
        return load;
    }

    @Override
    public String answer(String[] command) {
        return Load.progress(orders.sum(), System.nanoTime()).append('}').toString();
    }

    private void run() {
        for (long seed = 1; ; orders.add(BATCH)) {
            seed = batch(seed);
        }
    }

    private static long batch(long seed) {
        // Too long an array for escape analysis to remove what it holds.
        Order[] orders = new Order[BATCH];
        for (int index = 0; index < BATCH; index++) {
            seed = seed * 6364136223846793005L + 1442695040888963407L;
            orders[index] = new Order(seed);
        }
        for (Order order : orders) {
            seed += order.checksum();
        }
        return seed;
    }

    private static final class Order {
        private final String customer;
        private final long[] prices;

        Order(long seed) {
            customer = Long.toString(seed >>> 24);
            prices = new long[4 + (int) (seed >>> 60)];
            for (int index = 0; index < prices.length; index++) {
                prices[index] = seed >>> index;
            }
        }

        long checksum() {
            long sum = customer.hashCode();
            for (long price : prices) {
                sum = sum * 31 + price;
            }
            return sum;
        }
    }
}
