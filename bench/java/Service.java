import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;

/**
 * Requests that are due at a fixed rate, however slow the answers are. Latency counts from when a
 * request was due, so a pause is charged to every request that it held up.
 */
final class Service implements Load {
    private static final int WORKERS = 2;
    private static final int ITEMS = 200;
    private static final int WARM_UP_REQUESTS = 10_000;
    private final AtomicReferenceArray<String> recentAnswers = new AtomicReferenceArray<>(256);
    private final long[] latencies = new long[1 << 20];
    private long served;
    private long reported;

    static Service start(int requestsPerSecond) {
        Service service = new Service();
        // Interpreted code could not keep up, and the backlog would last into the trials.
        for (int request = 0; request < WARM_UP_REQUESTS; request++) {
            service.recentAnswers.set(0, handle(request));
        }
        long gap = 1_000_000_000L / requestsPerSecond;
        // Twins share a core and a clock. Half a gap apart, neither waits for the other's requests.
        long start = System.nanoTime() / gap * gap + Integer.getInteger("twin", 0) * gap / 2;
        for (int index = 0; index < WORKERS; index++) {
            long first = start + index * gap;
            Load.background("service-" + index, () -> service.run(first, gap * WORKERS));
        }
        return service;
    }

    /** Has the percentiles of the requests since the last answer. */
    @Override
    public String answer(String[] command) {
        long from;
        long to;
        synchronized (this) {
            to = served;
            from = Math.max(reported, to - latencies.length / 2);
            reported = to;
        }
        StringBuilder json = Load.progress(to, System.nanoTime());
        if (to > from) {
            long[] sorted = new long[(int) (to - from)];
            Arrays.setAll(sorted, index -> latencies[(int) ((from + index) % latencies.length)]);
            Arrays.sort(sorted);
            json.append(",\"latency\":{\"p50_ns\":").append(sorted[sorted.length / 2]);
            json.append(",\"p99_ns\":").append(sorted[(int) (sorted.length * 0.99)]);
            json.append(",\"p999_ns\":").append(sorted[(int) (sorted.length * 0.999)]).append('}');
        }
        return json.append('}').toString();
    }

    private void run(long first, long gap) {
        for (long due = first, request = 0; ; due += gap, request++) {
            for (long wait = due - System.nanoTime(); wait > 0; wait = due - System.nanoTime()) {
                LockSupport.parkNanos(wait);
            }
            recentAnswers.set((int) (request % recentAnswers.length()), handle(request));
            record(System.nanoTime() - due);
        }
    }

    private synchronized void record(long latency) {
        latencies[(int) (served++ % latencies.length)] = latency;
    }

    /** Writes a query, parses it, totals its items and renders them. */
    private static String handle(long request) {
        StringBuilder query = new StringBuilder();
        for (int item = 0; item < ITEMS; item++) {
            query.append("item").append((request + item * 7919L) % 1000).append('=').append(item).append('&');
        }
        Map<String, Long> totals = new TreeMap<>();
        for (String pair : query.toString().split("&")) {
            String[] parts = pair.split("=");
            totals.merge(parts[0], Long.parseLong(parts[1]), Long::sum);
        }
        return totals.toString();
    }
}
