//! The user's compiler, for a device link.

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::runtime::Runtime;
use fatbundle_unbundler::survey::Part;

use crate::program::Program;

pub(super) struct Compiler(Program);

impl Compiler {
    /// The user's `command`, or else one from `PATH`, with the flags for the device link of `members`.
    pub fn choose(command: Option<&str>, runtime: &dyn Runtime, members: &[&Part]) -> Result<Self> {
        let named = command.map(|command| Program::parse(command, "--compiler")).transpose()?;
        let recipe = runtime
            .recipe(members, named.as_ref().map_or(&[], |named| &named.flags))
            .unwrap_or(Err(Error::unsupported("its device link cannot be done here")))?;
        let mut program = named.or(Program::find(&[], &recipe.compilers)?).ok_or_else(|| {
            Error::refused("its device code needs a device link, and no compiler for that is on PATH")
                .hint("name one with --compiler, or take finished device code from a good binary with --from")
        })?;
        program.flags.extend(recipe.flags);
        Ok(Self(program))
    }

    /// For messages.
    pub fn describe(&self) -> String {
        self.0.to_string()
    }

    /// Makes one object of `objects`.
    pub fn link(&self, context: &Context, objects: &[&Part]) -> Result<Region> {
        let extension = if objects[0].node.object()?.is_some_and(|object| !object.is_elf()) { "obj" } else { "o" };
        let named = |(number, part): (usize, &&Part)| (format!("member{number}.{extension}"), part.node.data.clone());
        let ran = self.0.run(
            context,
            &Vec::from_iter(objects.iter().enumerate().map(named)),
            &format!("linked.{extension}"),
        )?;
        if !ran.messages.is_empty() {
            eprintln!("{}", ran.messages);
        }
        Ok(ran.output)
    }
}
