import java.io.File;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;

/** Opens a heap dump with VisualVM's reader. Prints how many instances a class has, and what the first retains. */
public final class Opener {
    public static void main(String[] arguments) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(arguments[0]));
        var instances = heap.getJavaClassByName(arguments[1]).getInstances();
        System.out.println(instances.size() + " " + ((Instance) instances.get(0)).getRetainedSize());
    }
}
