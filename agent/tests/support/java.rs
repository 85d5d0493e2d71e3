use super::{Owned, log, output_of, setting};
use hotspot::{Jvm, Opened};
use process::Process;
use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{ChildStderr, Command, Stdio},
    sync::LazyLock,
};
use tempfile::{NamedTempFile, TempDir};

#[derive(Clone)]
pub struct Jdk {
    pub home: PathBuf,
    pub version: String,
    pub feature: u32,
}

static JDKS: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
    let mut jdks: Vec<_> = env::split_paths(&setting("TEST_JDKS")).map(Jdk::at).collect();
    jdks.sort_by_key(|jdk| jdk.feature);
    jdks
});

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java");

/// A new folder that holds the tests' classes, and that any user may read.
pub fn workload_classes() -> TempDir {
    let classes = TempDir::new().unwrap();
    fs::set_permissions(classes.path(), fs::Permissions::from_mode(0o755)).unwrap();
    for class in fs::read_dir(setting("TEST_CLASSES")).unwrap().map(Result::unwrap) {
        fs::write(classes.path().join(class.file_name()), fs::read(class.path()).unwrap()).unwrap();
    }
    classes
}

/// The flag that makes one of the tests' classes a Java agent.
pub fn java_agent(class: &str, folder: &Path) -> String {
    let (manifest, jar) = (folder.join("manifest"), folder.join("agent.jar"));
    fs::write(&manifest, format!("Premain-Class: {class}\nCan-Redefine-Classes: true\n")).unwrap();
    output_of(Jdk::all()[0].tool("jar").arg("cfm").args([&jar, &manifest]));
    format!("-javaagent:{}", jar.display())
}

impl Jdk {
    fn at(home: PathBuf) -> Self {
        // Each test asks anew, and a JVM is slow to start. conda-forge's JDK 8 has no such file.
        let release = fs::read_to_string(home.join("release")).unwrap_or_default();
        let said = release.split_once("JAVA_VERSION=").map(|(_, rest)| rest.to_owned());
        let said = said.unwrap_or_else(|| {
            let printed = Command::new(home.join("bin/java")).arg("-version").output().unwrap();
            String::from_utf8(printed.stderr).unwrap()
        });
        let version = said.split(['"', '-']).nth(1).unwrap();
        let version = version.replace("1.8.0_", "8u");
        let feature = version.split(['.', 'u', '-']).next().unwrap().parse().unwrap();
        Self { home, version, feature }
    }

    pub fn all() -> &'static [Self] {
        &JDKS
    }

    pub fn release(feature: u32) -> &'static Self {
        let jdk = JDKS.iter().find(|jdk| jdk.feature == feature);
        jdk.unwrap_or_else(|| panic!("CANNOT RUN: TEST_JDKS has no JDK {feature}"))
    }

    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.home.join("bin").join(name))
    }

    pub fn libjvm(&self) -> PathBuf {
        self.home.join(if self.feature == 8 {
            "jre/lib/amd64/server/libjvm.so"
        } else {
            "lib/server/libjvm.so"
        })
    }

    pub fn has_usdt_notes(&self) -> bool {
        output_of(Command::new("readelf").arg("--sections").arg("--wide").arg(self.libjvm()))
            .contains(".note.stapsdt")
    }

    pub fn accepts(&self, flags: &[&str]) -> bool {
        self.tool("java").args(flags).arg("-version").output().unwrap().status.success()
    }

    /// A JDK in `folder` whose launcher and libjvm are copies, which a test may alter.
    pub fn copy_into(&self, folder: &Path) -> Self {
        let copy = Self { home: folder.join("jdk"), ..self.clone() };
        output_of(Command::new("cp").arg("-Rs").arg(&self.home).arg(&copy.home));
        for (from, to) in [
            (self.libjvm(), copy.libjvm()),
            (self.home.join("bin/java"), copy.home.join("bin/java")),
        ] {
            fs::remove_file(&to).unwrap();
            fs::copy(from, to).unwrap();
        }
        copy
    }

    /// Debian's JDK 8, which has neither symbols nor USDT notes.
    pub fn shipped_stripped() -> Self {
        Self::at(setting("TEST_STRIPPED_JDK").into())
    }

    /// A copy that has neither, and nothing that leads to a debug file.
    pub fn stripped_into(&self, folder: &Path) -> Self {
        let copy = self.copy_into(folder);
        let sections = [".note.stapsdt", ".note.gnu.build-id", ".gnu_debuglink"];
        let removals = sections.map(|it| format!("--remove-section={it}"));
        output_of(Command::new("objcopy").arg("--strip-all").args(removals).arg(copy.libjvm()));
        copy
    }

    pub fn start(&self, flags: &[&str]) -> Java {
        Java::start(self.tool("java").args(flags))
    }

    /// Runs another of the programs in tests/java.
    pub fn start_main(&self, main: &str, flags: &[&str]) -> Java {
        Java::start_main(self.tool("java").args(flags), main)
    }

    /// With the JVM's own log of safepoints and heap sizes turned on.
    pub fn start_logged(&self, flags: &[&str]) -> Java {
        Java::start(self.tool("java").args(log::flags(self.feature)).args(flags))
    }
}

/// A JVM that runs tests/java/Workload.java, or a program that speaks as it does.
pub struct Java {
    pub process: Owned,
    answers: BufReader<ChildStderr>,
    log: NamedTempFile,
    _classes: TempDir,
}

impl Java {
    /// `command` is `java` and its flags, perhaps behind a wrapper.
    pub fn start(command: &mut Command) -> Self {
        Self::start_main(command, "Workload")
    }

    pub fn start_main(command: &mut Command, main: &str) -> Self {
        let mut java = Self::spawn_main(command, main);
        java.answer();
        java
    }

    /// Does not wait for the JVM to come up.
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_main(command, "Workload")
    }

    /// `command` names its own class path and main class.
    pub fn start_own(command: &mut Command) -> Self {
        let mut java = Self::spawn_whole(command, TempDir::new().unwrap());
        java.answer();
        java
    }

    fn spawn_main(command: &mut Command, main: &str) -> Self {
        let classes = workload_classes();
        command.arg("-cp").arg(classes.path()).args([main, "--password=hunter2"]);
        Self::spawn_whole(command, classes)
    }

    fn spawn_whole(command: &mut Command, classes: TempDir) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(log.reopen().unwrap()).stderr(Stdio::piped());
        let mut process = Owned::spawn(command);
        let answers = BufReader::new(process.0.stderr.take().unwrap());
        Self { process, answers, log, _classes: classes }
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// As the agent sees it.
    pub fn open(&self) -> Jvm {
        match Jvm::open(&Process::open(self.pid()).unwrap()).unwrap() {
            Opened::Running(jvm) => *jvm,
            Opened::Starting => panic!("the JVM has answered, so it has started"),
        }
    }

    pub fn send(&mut self, command: &str) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    pub fn answer(&mut self) -> Vec<String> {
        let mut said = Vec::new();
        for line in self.answers.by_ref().lines().map(Result::unwrap) {
            if line == "> done" {
                return said
                    .iter()
                    .filter_map(|line: &String| Some(line.strip_prefix("> ")?.into()))
                    .collect();
            }
            said.push(line);
        }
        panic!("the JVM ended: {said:?}\n{}", self.log());
    }

    pub fn ask(&mut self, command: &str) -> Vec<String> {
        self.send(command);
        self.answer()
    }

    /// What `ThreadMXBean` says all threads have allocated.
    pub fn allocated(&mut self) -> u64 {
        self.ask("allocated")[0].parse().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn exit(&mut self) {
        drop(self.process.0.stdin.take());
        assert!(self.process.wait().success(), "the JVM failed");
    }
}
