//! The pass manager. Each stage lists its passes in a table, and this decides which of them run and keeps their dumps.

use std::fmt::Display;

/// What the command line knows of a pass.
#[derive(Clone, Copy, Debug)]
pub struct PassInfo {
    pub name: &'static str,
    /// The lowest `-O` that runs it. A pass that correct code needs has none, and cannot be disabled.
    pub level: Option<u8>,
    pub about: &'static str,
}

/// A row of a stage's table. `Run` is the type of function that all the stage's passes have.
#[derive(Clone, Copy)]
pub struct Pass<Run> {
    pub info: PassInfo,
    pub run: Run,
}

impl<Run> Pass<Run> {
    pub const fn required(name: &'static str, about: &'static str, run: Run) -> Self {
        Self { info: PassInfo { name, level: None, about }, run }
    }

    pub const fn from_level(level: u8, name: &'static str, about: &'static str, run: Run) -> Self {
        Self { info: PassInfo { name, level: Some(level), about }, run }
    }
}

/// A kernel as text, after a stage or a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dump {
    /// The kernel's name.
    pub kernel: String,
    /// The name of the stage or the pass.
    pub after: &'static str,
    /// `None` after a pass that changed nothing.
    pub text: Option<String>,
}

impl Display for Dump {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "; {}: {}", self.kernel.escape_debug(), self.after)?;
        match &self.text {
            Some(text) => writeln!(f, "\n{}", text.trim_end()),
            None => writeln!(f, " changed nothing"),
        }
    }
}

/// Runs the passes of one kernel.
pub struct PassManager<'o> {
    pub kernel: &'o str,
    pub level: u8,
    /// Whether each stage checks its result.
    pub validate: bool,
    pub disabled: &'o [String],
    /// The stages and passes to dump.
    pub wanted: &'o [String],
    pub dumps: Vec<Dump>,
}

impl PassManager<'_> {
    #[cfg(test)]
    pub fn at_level(level: u8) -> Self {
        Self { kernel: "", level, validate: true, disabled: &[], wanted: &[], dumps: Vec::new() }
    }

    pub fn runs(&self, pass: &PassInfo) -> bool {
        pass.level.is_none_or(|level| self.level >= level && !self.disabled.iter().any(|name| name == pass.name))
    }

    fn wants(&self, name: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted == name)
    }

    pub fn dump<T: Display>(&mut self, stage: &'static str, show: impl FnOnce() -> T) {
        if self.wants(stage) {
            self.dumps.push(Dump { kernel: self.kernel.into(), after: stage, text: Some(show().to_string()) });
        }
    }

    /// Has `call` run a pass on `code`, unless the options leave it out. Then the result is the default.
    pub fn run<Run: Copy, Code, T: Default>(
        &mut self,
        pass: &Pass<Run>,
        code: &mut Code,
        show: impl Fn(&Code) -> String,
        call: impl FnOnce(Run, &mut Code) -> T,
    ) -> T {
        if !self.runs(&pass.info) {
            return T::default();
        }
        let before = self.wants(pass.info.name).then(|| show(code));
        let result = call(pass.run, code);
        if let Some(before) = before {
            let text = Some(show(code)).filter(|after| *after != before);
            self.dumps.push(Dump { kernel: self.kernel.into(), after: pass.info.name, text });
        }
        result
    }
}
