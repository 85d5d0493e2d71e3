import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedClass;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Adds a JFR file up with the JDK's own reader, and prints each total after its name and a tab. */
public final class Flight {
    private static final Map<String, Long> TOTALS = new TreeMap<>();

    public static void main(String[] arguments) throws Exception {
        try (RecordingFile file = new RecordingFile(Paths.get(arguments[0]))) {
            while (file.hasMoreEvents()) {
                count(file.readEvent());
            }
        }
        TOTALS.forEach((name, total) -> System.out.println(name + "\t" + total));
    }

    private static void count(RecordedEvent event) {
        String type = event.getEventType().getName();
        add(type, 1);
        add(type + " ns", event.getDuration().toNanos());
        switch (type) {
            case "jdk.GarbageCollection":
                add("sum of pauses", event.getDuration("sumOfPauses").toNanos());
                add("cause " + event.getString("cause"), 1);
                add("ids", event.getInt("gcId"));
                break;
            case "jdk.SafepointBegin":
                add("safepoint ms", event.getStartTime().toEpochMilli());
                break;
            case "jdk.GCHeapSummary":
                add(event.getString("when"), event.getLong("heapUsed"));
                break;
            case "jdk.ObjectAllocationSample":
                long bytes = event.getLong("weight");
                RecordedClass made = event.getClass("objectClass");
                add("bytes", bytes);
                add("bytes of " + (made == null ? null : made.getName()), bytes);
                add("bytes by " + event.getThread().getJavaName(), bytes);
                add("bytes at " + stack(event), bytes);
                break;
            case "jdk.ExecutionSample":
                add("ticks at " + stack(event), 1);
                break;
            case "agent.Note":
                add("note " + event.getString("message"), 1);
                break;
            default:
        }
    }

    /** From the outermost frame, as in a folded profile. */
    private static String stack(RecordedEvent event) {
        StringBuilder all = new StringBuilder();
        for (RecordedFrame frame : event.getStackTrace().getFrames()) {
            String owner = frame.getMethod().getType().getName();
            String line = frame.getLineNumber() < 0 ? "" : ":" + frame.getLineNumber();
            all.insert(0, ";" + (owner.isEmpty() ? "" : owner + ".") + frame.getMethod().getName() + line);
        }
        return (event.getStackTrace().isTruncated() ? "[truncated];" : "") + all.substring(1);
    }

    private static void add(String name, long amount) {
        TOTALS.merge(name, amount, Long::sum);
    }
}
