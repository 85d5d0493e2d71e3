//! The types in our files, under the JDK's names. A field that is never observed is left out,
//! unless `jfr view` or Mission Control asks for it, or readers go by position.

use Holds::*;
use Type::*;

/// 0 and 1 stand for the metadata and the constants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[rustfmt::skip]
pub enum Type {
    Boolean = 2, Int, Long, Text,
    Content, Label, Category, Timestamp, Timespan, DataAmount,
    Thread, ThreadGroup, ThreadState, Class, ClassLoader, Package, Symbol, Method,
    FrameSort, StackFrame, StackTrace, VirtualSpace, MetaspaceSizes,
    JvmInformation, GcConfiguration, ActiveSetting, Note,
    GarbageCollection, YoungCollection, OldCollection, PhasePause, HeapSummary, MetaspaceSummary,
    SafepointBegin, SafepointSynchronization, SafepointEnd, VmOperation,
    HeapUsage, PoolUsage, ResidentSetSize, AllocationSample, ExecutionSample,
}

#[derive(Clone, Copy)]
pub enum Holds {
    Value(Type),
    Constant(Type),
    List(Type),
    Bytes,
    Ticks,
    TickSpan,
    Date,
}

pub enum Sort {
    Plain,
    /// Readers see its one field in its place.
    Simple,
    Annotation,
    /// An annotation that gives a number its unit.
    Unit,
    /// With its label and category. `startTime` comes before its fields.
    Event(&'static str, &'static [&'static str]),
}

/// Its name, its label, and what it holds.
pub type Field = (&'static str, &'static str, Holds);

pub const START: Field = ("startTime", "Start Time", Ticks);
const DURATION: Field = ("duration", "Duration", TickSpan);
const GC_ID: Field = ("gcId", "GC Identifier", Value(Int));
const SAFEPOINT_ID: Field = ("safepointId", "Safepoint Identifier", Value(Long));
const NAME: Field = ("name", "Name", Value(Text));
const SYMBOL: Field = ("name", "Name", Constant(Symbol));
const WHEN: Field = ("when", "When", Value(Text));
const VALUE: Field = ("value", "Value", Value(Text));
const STACK: Field = ("stackTrace", "Stack Trace", Constant(StackTrace));
const MODIFIERS: Field = ("modifiers", "Access Modifiers", Value(Int));
const HIDDEN: Field = ("hidden", "Hidden", Value(Boolean));
const USED: Field = ("used", "Used", Bytes);
const COMMITTED: Field = ("committed", "Committed", Bytes);
const MAX: Field = ("max", "Max", Bytes);

const JVM: &str = "Java Virtual Machine";
const COLLECTOR: &[&str] = &[JVM, "GC", "Collector"];
const HEAP: &[&str] = &[JVM, "GC", "Heap"];
const SAFEPOINT: &[&str] = &[JVM, "Runtime", "Safepoint"];

#[rustfmt::skip]
pub const TYPES: &[(Type, &str, Sort, &[Field])] = &[
    (Boolean, "boolean", Sort::Plain, &[]),
    (Int, "int", Sort::Plain, &[]),
    (Long, "long", Sort::Plain, &[]),
    (Text, "java.lang.String", Sort::Plain, &[]),
    (Content, "jdk.jfr.ContentType", Sort::Annotation, &[]),
    (Label, "jdk.jfr.Label", Sort::Annotation, &[VALUE]),
    (Category, "jdk.jfr.Category", Sort::Annotation, &[("value", "Value", List(Text))]),
    (Timestamp, "jdk.jfr.Timestamp", Sort::Unit, &[VALUE]),
    (Timespan, "jdk.jfr.Timespan", Sort::Unit, &[VALUE]),
    (DataAmount, "jdk.jfr.DataAmount", Sort::Unit, &[VALUE]),

    (Thread, "java.lang.Thread", Sort::Plain, &[
        ("osName", "OS Thread Name", Value(Text)), ("osThreadId", "OS Thread Id", Value(Long)),
        ("javaName", "Java Thread Name", Value(Text)), ("javaThreadId", "Java Thread Id", Value(Long)),
        ("group", "Java Thread Group", Constant(ThreadGroup))]),
    (ThreadGroup, "jdk.types.ThreadGroup", Sort::Plain, &[("parent", "Parent", Constant(ThreadGroup)), NAME]),
    (ThreadState, "jdk.types.ThreadState", Sort::Simple, &[NAME]),
    (Class, "java.lang.Class", Sort::Plain, &[
        ("classLoader", "Class Loader", Constant(ClassLoader)), SYMBOL,
        ("package", "Package", Constant(Package)), MODIFIERS]),
    (ClassLoader, "jdk.types.ClassLoader", Sort::Plain, &[("type", "Type", Constant(Class)), SYMBOL]),
    (Package, "jdk.types.Package", Sort::Plain, &[SYMBOL]),
    (Symbol, "jdk.types.Symbol", Sort::Simple, &[("string", "String", Value(Text))]),
    (Method, "jdk.types.Method", Sort::Plain, &[
        ("type", "Type", Constant(Class)), SYMBOL, ("descriptor", "Descriptor", Constant(Symbol)),
        MODIFIERS, HIDDEN]),
    (FrameSort, "jdk.types.FrameType", Sort::Simple, &[("description", "Description", Value(Text))]),
    (StackFrame, "jdk.types.StackFrame", Sort::Plain, &[
        ("method", "Java Method", Constant(Method)), ("lineNumber", "Line Number", Value(Int)),
        ("bytecodeIndex", "Bytecode Index", Value(Int)), ("type", "Frame Type", Constant(FrameSort))]),
    (StackTrace, "jdk.types.StackTrace", Sort::Plain, &[
        ("truncated", "Truncated", Value(Boolean)), ("frames", "Stack Frames", List(StackFrame))]),
    (VirtualSpace, "jdk.types.VirtualSpace", Sort::Plain, &[
        ("committedSize", "Committed Size", Bytes), ("reservedSize", "Reserved Size", Bytes)]),
    (MetaspaceSizes, "jdk.types.MetaspaceSizes", Sort::Plain, &[COMMITTED, USED]),

    (JvmInformation, "jdk.JVMInformation", Sort::Event("JVM Information", &[JVM]), &[
        ("jvmName", "JVM Name", Value(Text)), ("jvmVersion", "JVM Version", Value(Text)),
        ("jvmArguments", "JVM Command Line Arguments", Value(Text)),
        ("javaArguments", "Java Application Arguments", Value(Text)),
        ("jvmStartTime", "JVM Start Time", Date), ("pid", "Process Identifier", Value(Long))]),
    (GcConfiguration, "jdk.GCConfiguration", Sort::Event("GC Configuration", &[JVM, "GC", "Configuration"]), &[
        ("youngCollector", "Young Garbage Collector", Value(Text)),
        ("oldCollector", "Old Garbage Collector", Value(Text))]),
    (ActiveSetting, "jdk.ActiveSetting", Sort::Event("Recording Setting", &["Flight Recorder"]), &[
        ("id", "Event Id", Value(Long)), ("name", "Setting Name", Value(Text)),
        ("value", "Setting Value", Value(Text))]),
    (Note, "agent.Note", Sort::Event("Missing or Estimated", &["GC Observatory"]), &[
        ("message", "Message", Value(Text))]),

    (GarbageCollection, "jdk.GarbageCollection", Sort::Event("Garbage Collection", COLLECTOR), &[
        DURATION, GC_ID, NAME, ("cause", "Cause", Value(Text)),
        ("sumOfPauses", "Sum of Pauses", TickSpan), ("longestPause", "Longest Pause", TickSpan)]),
    (YoungCollection, "jdk.YoungGarbageCollection", Sort::Event("Young Garbage Collection", COLLECTOR), &[
        DURATION, GC_ID]),
    (OldCollection, "jdk.OldGarbageCollection", Sort::Event("Old Garbage Collection", COLLECTOR), &[
        DURATION, GC_ID]),
    (PhasePause, "jdk.GCPhasePause", Sort::Event("GC Phase Pause", &[JVM, "GC", "Phases"]), &[
        DURATION, GC_ID, NAME]),
    (HeapSummary, "jdk.GCHeapSummary", Sort::Event("Heap Summary", HEAP), &[
        GC_ID, WHEN, ("heapSpace", "Heap Space", Value(VirtualSpace)), ("heapUsed", "Heap Used", Bytes)]),
    (MetaspaceSummary, "jdk.MetaspaceSummary", Sort::Event("Metaspace Summary", HEAP), &[
        GC_ID, WHEN, ("metaspace", "Total", Value(MetaspaceSizes))]),

    (SafepointBegin, "jdk.SafepointBegin", Sort::Event("Safepoint Begin", SAFEPOINT), &[
        DURATION, SAFEPOINT_ID, ("totalThreadCount", "Total Threads", Value(Int)),
        ("jniCriticalThreadCount", "JNI Critical Threads", Value(Int))]),
    (SafepointSynchronization, "jdk.SafepointStateSynchronization",
        Sort::Event("Safepoint State Synchronization", SAFEPOINT), &[DURATION, SAFEPOINT_ID]),
    (SafepointEnd, "jdk.SafepointEnd", Sort::Event("Safepoint End", SAFEPOINT), &[SAFEPOINT_ID]),
    (VmOperation, "jdk.ExecuteVMOperation", Sort::Event("VM Operation", &[JVM, "Runtime"]), &[
        DURATION, ("operation", "Operation", Value(Text)), ("safepoint", "At Safepoint", Value(Boolean)),
        ("caller", "Caller", Constant(Thread)), SAFEPOINT_ID]),

    (HeapUsage, "jdk.GCHeapMemoryUsage", Sort::Event("GC Heap Memory Usage", &[JVM, "Heap"]), &[
        USED, COMMITTED, MAX]),
    (PoolUsage, "jdk.GCHeapMemoryPoolUsage", Sort::Event("GC Heap Memory Pool Usage", &[JVM, "Heap"]), &[
        NAME, USED, COMMITTED, MAX]),
    (ResidentSetSize, "jdk.ResidentSetSize", Sort::Event("Resident Set Size", &[JVM, "Memory"]), &[
        ("size", "Resident Set Size", Bytes)]),
    (AllocationSample, "jdk.ObjectAllocationSample", Sort::Event("Object Allocation Sample", &["Java Application"]), &[
        ("eventThread", "Event Thread", Constant(Thread)), STACK,
        ("objectClass", "Object Class", Constant(Class)), ("weight", "Sample Weight", Bytes)]),
    (ExecutionSample, "jdk.ExecutionSample", Sort::Event("Method Profiling Sample", &[JVM, "Profiling"]), &[
        ("sampledThread", "Thread", Constant(Thread)), STACK, ("state", "Thread State", Constant(ThreadState))]),
];
