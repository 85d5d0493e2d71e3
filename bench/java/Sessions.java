import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Fills the heap with a map of sessions, in objects of about 40 bytes, and then does nothing. */
final class Sessions implements Load {
    /** A session, with its key and its node in the map. */
    private static final int SESSION_BYTES = 440;
    private static final Map<String, Session> OPEN = new ConcurrentHashMap<>();

    private record Item(long product, int amount, String note) {}

    private record Session(String id, long created, byte[] token, List<Item> cart) {}

    Sessions(int mebibytes) {
        for (long number = 0; number < ((long) mebibytes << 20) / SESSION_BYTES; number++) {
            List<Item> cart = new ArrayList<>(4);
            for (int item = 0; item < 3; item++) {
                cart.add(new Item(number, item, item == 0 ? Long.toHexString(number) : null));
            }
            String id = Long.toString(number * 0x9e3779b97f4a7c15L, 36);
            OPEN.put(id, new Session(id, number, new byte[96], cart));
        }
    }

    @Override
    public String answer(String[] command) {
        return "{}";
    }
}
