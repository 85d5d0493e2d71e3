//! The workloads that run by themselves, and their JVMs' flags.

use crate::setup::Setup;

/// The heap neither grows nor faults. Compiler threads stay, so that their CPU time stays known.
/// JVMs in different pid namespaces would share the names of their perfdata files.
const STEADY: &str = "-XX:+UseG1GC -XX:+AlwaysPreTouch -XX:-UseDynamicNumberOfCompilerThreads \
                      -XX:+PerfDisableSharedMem";

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Allocation,
    SmallTlabs,
    Service,
    Javac,
}

impl Workload {
    pub const ALL: [Self; 4] = [Self::Allocation, Self::SmallTlabs, Self::Service, Self::Javac];

    pub fn name(self) -> &'static str {
        match self {
            Self::Allocation => "allocation",
            Self::SmallTlabs => "16 KiB TLABs, 64 threads",
            Self::Service => "service",
            Self::Javac => "javac",
        }
    }

    pub fn arguments(self, setup: &Setup) -> Vec<String> {
        let mut arguments = steady(match self {
            Self::Allocation => "-Xms1g -Xmx1g Driver allocate 2",
            Self::SmallTlabs => "-Xms1g -Xmx1g -XX:TLABSize=16k -XX:-ResizeTLAB Driver allocate 64",
            // A small eden puts several collections in every window.
            Self::Service => "-Xms256m -Xmx256m -Xmn32m Driver service 2000",
            Self::Javac => "-Xms512m -Xmx512m -Xmn64m Driver javac",
        });
        arguments.extend((self == Self::Javac).then(|| setup.options.jdk8.display().to_string()));
        arguments
    }

    pub fn warm_up_seconds(self) -> f64 {
        match self {
            Self::Javac => 70.0,
            Self::Service => 15.0,
            _ => 4.0,
        }
    }
}

pub fn steady(arguments: &str) -> Vec<String> {
    STEADY.split_whitespace().chain(arguments.split_whitespace()).map(String::from).collect()
}
