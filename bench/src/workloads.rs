//! The workloads that run by themselves, and their JVMs' flags.

use crate::setup::Setup;

/// The heap neither grows nor faults. Compiler threads stay, so that their CPU time stays known.
/// JVMs in different pid namespaces would share the names of their perfdata files.
const STEADY: &str = "-XX:+UseG1GC -XX:+AlwaysPreTouch -XX:-UseDynamicNumberOfCompilerThreads \
                      -XX:+PerfDisableSharedMem";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Workload {
    Allocation,
    SmallTlabs,
    Service,
    Javac,
    H2,
    Tomcat,
}

impl Workload {
    pub const ALL: [Self; 6] =
        [Self::Allocation, Self::SmallTlabs, Self::Service, Self::Javac, Self::H2, Self::Tomcat];

    pub fn name(self) -> &'static str {
        match self {
            Self::Allocation => "allocation",
            Self::SmallTlabs => "16 KiB TLABs, 64 threads",
            Self::Service => "service",
            Self::Javac => "javac",
            Self::H2 => "H2",
            Self::Tomcat => "Tomcat",
        }
    }

    pub fn arguments(self, setup: &Setup) -> Vec<String> {
        let heap = steady(match self {
            Self::Allocation | Self::H2 => "-Xms1g -Xmx1g",
            Self::SmallTlabs => "-Xms1g -Xmx1g -XX:TLABSize=16k -XX:-ResizeTLAB",
            // A small eden puts several collections in every window.
            Self::Service => "-Xms256m -Xmx256m -Xmn32m",
            Self::Javac => "-Xms512m -Xmx512m -Xmn64m",
            Self::Tomcat => "-Xms512m -Xmx512m",
        });
        [heap, self.program(setup)].concat()
    }

    /// What follows the JVM's flags.
    pub fn program(self, setup: &Setup) -> Vec<String> {
        let words = match self {
            Self::Allocation => "Driver allocate 2",
            Self::SmallTlabs => "Driver allocate 64",
            Self::Service => "Driver service 2000",
            Self::Javac => "Driver javac",
            Self::H2 => "Driver h2",
            Self::Tomcat => "Driver tomcat",
        };
        let folder = match self {
            Self::Javac => Some(setup.options.jdk8.clone()),
            Self::Tomcat => Some(setup.options.output.join("tomcat")),
            _ => None,
        };
        words
            .split(' ')
            .map(String::from)
            .chain(folder.map(|it| it.display().to_string()))
            .collect()
    }

    pub fn warm_up_seconds(self) -> f64 {
        match self {
            Self::Javac => 70.0,
            Self::Service | Self::H2 | Self::Tomcat => 15.0,
            _ => 4.0,
        }
    }
}

pub fn steady(arguments: &str) -> Vec<String> {
    STEADY.split_whitespace().chain(arguments.split_whitespace()).map(String::from).collect()
}
