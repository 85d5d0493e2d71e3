// The parts of the API's JSON that the page reads.

type Moment = "before_collection" | "after_collection" | "timer";
type Gaps = Record<string, string | undefined>;
type Pairs<T> = [value: T, count: number][];

interface JvmList {
  jvms: Summary[];
  is_replay: boolean;
  warnings?: string[];
  unobserved?: (Named & { state: "waiting" | "excluded" | "failed"; reason: string })[];
}
interface Named {
  pid: number;
  main: string | null;
  labels?: Record<"container" | "pod" | "namespace" | "node", string | null>;
}
interface Tally {
  count: number;
  total_ns: number;
}
interface Percentiles extends Tally {
  p50_ns: number;
  p99_ns: number;
  max_ns: number;
}
interface Total {
  total: number;
  per_second: number | null;
}

interface Summary extends Named {
  instance?: string | null;
  jdk: string;
  jdk_untested?: boolean;
  collector: string;
  max_heap_bytes: number | null;
  unavailable: Gaps;
  estimated: Gaps;
  attached_at: string;
  observed_ns: number;
  ended: "jvm_exited" | "stopped" | null;
  exit: Exit | null;
  previous: End | null;
  flags: Flag[];
  before_attach: Past | null;
  memory: MemoryReport | null;
  sizing: Sizing;
  gc_locker_stalls: Tally | null;
  pauses: Percentiles | null;
  pools: { role: string; used_bytes: number; committed_bytes: number }[];
  allocated_bytes: Total | null;
  gathering: {
    frames: number;
    raced_frames: number;
    skipped_frames: number;
    probe_ns: number;
    agent_ns: number;
  };
  allocation: SitesAnswer | null;
  census?: { id: number } | null;
  gaps?: { since: string; until: string | null }[];
  findings: Finding[];
  checked: { kind: string; name: string }[];
  unchecked: { kind: string; reason: string }[];
  lost: { handlers: Record<string, number> } & Record<string, unknown>;
}

interface Finding {
  kind: string;
  severity: "warning" | "critical";
  is_active: boolean;
  first_seen: string;
  last_seen: string;
  title: string;
  evidence: string[];
  advice: string[];
  site: string | null;
}

interface Exit {
  how: "exited" | "crashed" | "killed" | "oom_killed" | "unknown";
  status: number | null;
  signal: number | null;
}
interface End {
  pid: number;
  time: string;
  exit: Exit;
  memory: MemoryReport | null;
  findings: Finding[];
}

type Part =
  | "heap"
  | "metaspace"
  | "code"
  | "thread_stacks"
  | "gc_tables"
  | "direct_buffers"
  | "mapped_buffers"
  | "malloc"
  | "files"
  | "heap_aliases";
interface Container {
  limit_bytes: number;
  used_bytes: number;
}
interface Buffers {
  count: number;
  used_bytes: number;
}
interface Growth {
  since: string;
  parts: { part: Part; from_bytes: number; to_bytes: number }[];
}
interface MemoryUse {
  time: string;
  resident_bytes: number;
  parts: Partial<Record<Part, number>>;
  container: Container | null;
  threads: number | null;
  classes: number | null;
}
interface MemoryReport extends Omit<MemoryUse, "classes"> {
  peak_resident_bytes: number;
  swapped_bytes: number;
  classes: { loaded: number; unloaded: number } | null;
  class_loaders: { count: number } | null;
  direct_buffers: Buffers | null;
  mapped_buffers: Buffers | null;
  pending_finalizers: number | null;
  native_sites: {
    part: Part;
    site: string;
    through: string | null;
    bytes: number;
    samples: number;
  }[];
  growth: Growth | null;
}
interface MemoryAnswer {
  history?: MemoryUse[];
}

type Flag = { name: string; origin: "default" | "ergonomic" | "set" } & (
  | { kind: "switch"; value: boolean }
  | { kind: "number"; value: number }
  | { kind: "bytes"; value: number | null }
);
interface Past {
  uptime_ns: number;
  safepoints: Tally & { name: string };
  collectors: Past["safepoints"][];
}
interface Measured {
  live_bytes: number;
  is_live_proven: boolean;
  allocated_bytes_per_second: number;
  collections_per_second: number;
  stopped_share: number;
  resident_bytes: number;
  cpu_millicores: number;
  container_limit_bytes: number | null;
}
interface Advice {
  flags: string[];
  remove: string[];
  container_limit_bytes: number;
  expected: {
    collections_per_second: Interval;
    stopped_share: Interval | null;
    resident_bytes: number;
  };
}
interface Sizing {
  measured: Measured | null;
  mistakes: { text: string }[];
  advice: Advice | null;
  withheld: string | null;
}

interface PackedFrames {
  first_id: number | null;
  matching: number;
  frames: PackedFrame[];
  sites: SiteName[];
}

interface PackedFrame {
  id: number;
  time: string;
  moment: Moment;
  raced: boolean;
  probe_ns: number;
  agent_ns: number;
  spaces: PackedSpace[];
}

interface PackedSpace {
  name: string;
  is_heap: boolean;
  tile_bytes: number;
  raced: boolean;
  kinds: Pairs<string>;
  used_bytes: Pairs<number>;
  live_bytes: Pairs<number | null> | null;
  live_unavailable: string | null;
  allocation: [tile: number, bytes: number, sites: [site: number, bytes: number][]][] | null;
}

interface Span {
  time: string;
  duration_ns: number;
  kind: string | null;
  name: string;
  cause: string | null;
  count: number;
  total_ns: number;
  heap: { used_before_bytes: number; used_after_bytes: number; committed_bytes: number } | null;
}

interface HeapUse {
  time: string;
  used_bytes: number;
  committed_bytes: number;
  old_bytes: number | null;
}
interface TimelineAnswer {
  pauses: Span[];
  cycles: Span[];
  heap: HeapUse[];
}

type Interval = [low: number, high: number];

interface Margin {
  bytes_interval: Interval;
  share_interval: Interval;
  too_few_samples: boolean;
}

interface SiteName {
  site: string;
  caller: string | null;
  class: string;
}

interface SiteRow extends SiteName, Margin {
  id: string;
  bytes: number;
  objects: number;
  share: number;
  max_size_bytes: number;
  stack?: string[];
  stack_share?: number;
  lifetime: {
    live_bytes: number;
    live_bytes_interval: Interval;
    promoted_share_interval: Interval | null;
    promoted_share: number | null;
    age_at_death: {
      p50_ns: number;
      p50_ns_interval: Interval;
      p90_ns: number;
      p90_ns_interval: Interval;
    } | null;
  } | null;
}

interface Suspect extends SiteName {
  live_bytes: number;
  live_bytes_interval: Interval | null;
  growth_bytes_per_second: number;
  growth_interval: Interval | null;
  growing_for_ns: number;
  is_confirmed: boolean;
  samples: number;
  stack: string[];
}

interface Coverage {
  since: string;
  until: string;
  observed_ns: number;
  lost_pauses?: number;
  lost_samples?: number;
}

interface Usage {
  used_bytes: number;
  committed_bytes: number;
}
interface PauseEvent extends Pick<Span, "time" | "duration_ns" | "kind" | "cause"> {
  operation: string;
  pools: { role: string; before: Usage; after: Usage }[];
}
interface PausesAnswer {
  total: number;
  pauses: PauseEvent[];
  statistics: { pauses: Percentiles | null };
  window: Coverage;
}

interface Change {
  name: string;
  class: string | null;
  caller: string | null;
  before: { share: number; per_second: number };
  after: Change["before"];
}
interface DiffAnswer {
  before: { window: Coverage };
  after: { window: Coverage };
  figures: {
    figure: string;
    before: number | null;
    after: number | null;
    is_changed: boolean | null;
  }[];
  sites: Change[];
  methods: Change[];
  unchecked: string[];
}

interface SitesAnswer {
  window?: Coverage;
  sites?: SiteRow[];
  live_sites?: SiteRow[] | null;
  suspects?: Suspect[] | null;
  threads?: ({ name: string; bytes: number; objects: number } & Margin)[];
  row_counts?: Record<"sites" | "threads" | "suspects", number>;
}

interface MethodRow {
  method: string;
  signature: string;
  is_native: boolean;
  self_ns: number;
  total_ns: number;
  self_share: number;
  total_share: number;
  self_share_interval: Interval;
  total_share_interval: Interval;
  too_few_samples: boolean;
}
interface MethodsAnswer {
  window?: Coverage;
  ranking?: MethodRow[];
  row_count?: number;
}

interface Order {
  progress: { stage: string; share: number } | null;
  error: string | null;
}
interface ObjectTiles extends Record<"classes" | "holders", { name: string; bytes: number[] }[]> {
  space: string;
  tile_bytes: number;
  objects: number[];
  array_bytes: number[];
  instance_bytes: number[];
  references: number[];
}
interface Holder {
  name: string;
  kind: string;
  path: string;
}
interface Census extends Record<
  `${"shared" | "soft" | "finalizer" | "weak" | "garbage"}_bytes`,
  number
> {
  pid: number;
  id: number;
  time: string;
  trigger: string;
  duration_ns: number;
  objects: number;
  bytes: number;
  coverage: number;
  notes: string[];
  classes: { class: string; objects: number; bytes: number }[];
  loaders: { loader: string; loaders: number; classes: number; objects: number; bytes: number }[];
  holders: (Holder & {
    retained_bytes: number;
    error_bytes: number;
    objects: number;
    shared_with: string | null;
  })[];
  branches: { parent: number | null; name: string; kind: string; bytes: number }[];
  growing: { holder: string; growth_bytes_per_second: number; site: string | null }[];
  changes: {
    base_time: string;
    before_bytes: number;
    holders: (Holder & { before_bytes: number | null; after_bytes: number | null })[];
    classes: { class: string; before_bytes: number; after_bytes: number }[];
  } | null;
  tiles?: ObjectTiles[];
}
type CensusAnswer = Order | (Order & Census);
