//! Lets each flag of the main command come from the environment: `--no-usdt` from `AGENT_NO_USDT`.

use clap::{
    Arg, ArgMatches, Command,
    error::{ContextKind, ContextValue},
};
use std::env;

/// Names the variables in the help, too. One that is empty counts as not set.
pub fn with_variables(command: Command) -> Command {
    command.mut_args(|flag| {
        let name = variable(&flag);
        if flag.is_positional() || env::var(&name).is_ok_and(|value| value.trim().is_empty()) {
            return flag;
        }
        let flag = flag.env(name).hide_env_values(true);
        match flag.get_action().takes_values() {
            true => flag,
            false => flag.value_parser(parse_switch),
        }
    })
}

/// Exits if the command line or a variable is wrong.
pub fn parse(mut command: Command) -> ArgMatches {
    // What is set for the service must not trip `agent list`.
    if env::args_os().nth(1).is_some_and(|first| command.find_subcommand(first).is_some()) {
        return command.get_matches();
    }
    command = with_variables(command);
    command.try_get_matches_from_mut(env::args_os()).unwrap_or_else(|mut error| {
        let named = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        let flag = command.get_arguments().find(|flag| Some(flag.to_string()) == named);
        if let Some(name) = flag.map(variable).filter(|name| env::var_os(name).is_some()) {
            let tip = format!("{name} is set in the environment, and stands in for that flag");
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    })
}

fn parse_switch(text: &str) -> Result<bool, &'static str> {
    match &*text.trim().to_lowercase() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("give true or false"),
    }
}

fn variable(flag: &Arg) -> String {
    format!("AGENT_{}", flag.get_id().as_str().to_uppercase())
}
