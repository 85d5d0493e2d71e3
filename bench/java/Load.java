/** A workload. Those that run by themselves take any command as "say how far you are". */
interface Load {
    /** One line of JSON. */
    String answer(String[] command) throws Exception;

    /** The units of work done so far, and when. Not by `+`, whose first use loads many classes. */
    static StringBuilder progress(long work, long nanos) {
        return new StringBuilder("{\"work\":").append(work).append(",\"ns\":").append(nanos);
    }

    static void background(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
    }
}
