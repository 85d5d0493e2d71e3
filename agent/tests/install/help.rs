//! The package's completions in real shells, and its manual in `man`.

use super::{Installed, SETTINGS};
use crate::support::{AGENT, fails_with, output_of};
use agent::command::line::definition;
use regex::Regex;
use std::{fs, process::Command};

fn flags(command: &clap::Command) -> impl Iterator<Item = String> {
    command.get_arguments().filter_map(|argument| Some(format!("--{}", argument.get_long()?)))
}

#[test]
fn each_shell_completes_commands_and_flags() {
    let root = Installed::new();
    // Each prints what it offers for the line in $LINE.
    let bash = r#"source bash-completion/completions/agent
        COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        [[ $(complete -p agent) =~ -F\ ([^ ]+) ]]
        "${BASH_REMATCH[1]}" agent "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let fish = "source fish/vendor_completions.d/agent.fish; complete --do-complete $LINE";
    // zsh completes only at a terminal. The word `done` is typed in two parts, to tell it from its echo.
    let zsh = r#"zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'fpath=($PWD/zsh/vendor-completions $fpath); autoload compinit; compinit -u -D'
        zpty -w shell 'agent() { echo "$@" do""ne }; echo rea""dy'; zpty -r shell said '*ready*'
        zpty -w shell "$LINE"$'\t'; zpty -r shell said '*done*'; echo $said"#;
    for (shell, script) in [("bash", bash), ("fish", fish), ("zsh", zsh)] {
        for (line, expected) in [
            ("agent doc", "doctor"),
            ("agent --alloc-i", "--alloc-interval"),
            ("agent list --js", "--json"),
        ] {
            let mut command = Command::new("timeout");
            command.args(["120", shell, "-c", script]).current_dir(root.path("usr/share"));
            command.env_clear().env("HOME", root.path("home")).env("LINE", line);
            // fish completes only programs that it finds.
            command.env("PATH", format!("{}:/usr/bin:/bin", root.path("usr/bin").display()));
            let offered = output_of(&mut command);
            assert!(offered.contains(expected), "{shell} offers {offered:?} for {line:?}");
        }
    }
}

#[test]
fn the_manual_names_every_command_flag_and_variable() {
    let root = Installed::new();
    let page = |name: &str| {
        let mut man = Command::new("man");
        man.env("MANPATH", root.path("usr/share/man")).env("MANWIDTH", "1000").env("LC_ALL", "C");
        output_of(man.arg(name))
    };
    let (agent, main_page) = (definition(), page("agent"));
    let variables = agent.get_arguments().filter_map(|argument| argument.get_env()?.to_str());
    for word in flags(&agent).chain(variables.map(String::from)) {
        assert!(main_page.contains(&word), "no {word} in {main_page}");
    }
    for command in agent.get_subcommands() {
        let name = format!("agent-{}", command.get_name());
        assert!(main_page.contains(&name), "no {name} in {main_page}");
        let own_page = page(&name);
        assert!(flags(command).all(|flag| own_page.contains(&flag)), "{own_page}");
    }
}

#[test]
fn the_example_settings_are_real_ones() {
    let examples = fs::read_to_string(Installed::new().path(SETTINGS)).unwrap();
    let pattern = Regex::new("(?m)^#(AGENT_[A-Z_]+)=(.*)").unwrap();
    let mut line = vec!["agent".to_owned(), "--all".into()];
    for (_, [variable, value]) in pattern.captures_iter(&examples).map(|found| found.extract()) {
        let agent = definition();
        let flag = agent.get_arguments().find(|it| it.get_env() == Some(variable.as_ref()));
        line.push(format!("--{}={value}", flag.expect(variable).get_long().unwrap()));
    }
    assert!(line.len() > 2, "no example in {examples}");
    definition().try_get_matches_from(line).unwrap();
}

#[test]
fn a_wrong_shell_or_folder_is_refused() {
    fails_with(Command::new(AGENT).args(["completions", "tcsh"]), &["tcsh", "bash"]);
    fails_with(Command::new(AGENT).args(["manual", "/dev/null/man"]), &["/dev/null/man", "folder"]);
}
