//! Which members' device code hangs together.
//!
//! Members of one library that call each other are linked together. So are all that share a device
//! variable, whatever their libraries, as it must exist once. Code of another library that reaches
//! no variable is only *borrowed*: a copy of it goes into the link.

use std::collections::{BTreeSet, HashMap};

use fatbundle_format::image::definitions::Linkage;
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::runtime::cuda::links;
use fatbundle_unbundler::runtime::ties::DeviceSymbols;

use super::library::Library;
use super::route::{Route, Supply};
use crate::repair::job::Job;
use crate::repair::sets::Sets;
use crate::repair::units::object;

/// These start the names of the functions that run a C++ file's initializers, in ELF and in COFF.
const INITIALIZERS: [&str; 2] = ["_GLOBAL__sub_I", "??__E"];
/// The functions by which CUDA's host code registers its variables.
const REGISTER_VARIABLE: [&str; 2] = ["__cudaRegisterVar", "__cudaRegisterManagedVar"];

/// An object that can take part in a device link.
pub(super) struct Member<'a> {
    /// The object.
    pub unit: &'a Unit,
    /// Its position in the graph.
    pub position: usize,
    /// The position of its library. That is `None` where it cannot be changed: where `--with` names
    /// it, or it holds its own finished code.
    pub library: Option<usize>,
    /// Whether a plain link would leave it without its device code.
    pub is_lacking: bool,
    /// What its device code defines and needs.
    pub symbols: DeviceSymbols,
    /// Whether a second copy of it could behave otherwise than the first.
    pub has_state: bool,
    /// The positions of the members that define what it needs.
    pub uses: Vec<usize>,
}

/// The objects of one route, with the calls between them.
pub(super) struct Graph<'a> {
    /// That route.
    pub route: Route,
    /// The members of the libraries in their order, and then those of `--with`.
    pub members: Vec<Member<'a>>,
}

/// The inputs of one device link.
pub(super) struct Group<'a> {
    /// How it is done.
    pub route: Route,
    /// The members whose kernels and variables it holds. There is at least one.
    pub members: Vec<&'a Member<'a>>,
    /// The objects of which it only holds a copy.
    pub borrowed: Vec<&'a Member<'a>>,
}

impl<'a> Group<'a> {
    /// Returns its members, and then what it borrows.
    pub fn all(&self) -> Vec<&'a Member<'a>> {
        [&self.members[..], &self.borrowed].concat()
    }

    /// Returns the objects of [`Self::all`].
    pub fn units(&self) -> Vec<&'a Unit> {
        self.all().into_iter().map(|member| member.unit).collect()
    }

    /// Returns whether a member lacks its finished code, and there is code to make that from.
    pub fn needs_link(&self) -> bool {
        let model = self.route.model();
        let mut members = self.members.iter();
        members.any(|it| it.is_lacking && it.unit.unlinked(model).next().is_some())
    }
}

impl<'a> Member<'a> {
    fn new(unit: &'a Unit, library: Option<usize>, is_lacking: bool) -> Self {
        Self {
            unit,
            position: 0,
            library,
            is_lacking,
            symbols: DeviceSymbols::default(),
            has_state: false,
            uses: Vec::new(),
        }
    }
}

impl<'a> Graph<'a> {
    /// Returns the graph of the members that `route` takes from `libraries`.
    pub fn of_libraries(job: &'a Job, route: Route, libraries: &'a [Library]) -> Result<Self> {
        let mut members = Vec::new();
        for (position, library) in libraries.iter().enumerate() {
            let supply = Supply::of(libraries, position);
            for unit in library.file.units() {
                if !route.takes(unit) {
                    continue;
                }
                let is_lacking = supply.is_lacking(route, unit);
                // `ld -r` may have joined finished code and more that is not.
                if route.is_finished_in(unit) && !is_lacking {
                    members.push(Member::new(unit, None, false));
                } else {
                    members.push(Member::new(unit, Some(position), is_lacking));
                }
            }
        }
        Self::connect(job, route, members)
    }

    /// Returns the graph of `objects`, as if they were the members of one library.
    pub fn of_objects(job: &'a Job, route: Route, objects: &[&'a Unit]) -> Result<Self> {
        let objects = objects.iter().filter(|unit| route.takes(unit));
        let members = objects.map(|unit| Member::new(unit, Some(0), true));
        Self::connect(job, route, members.collect())
    }

    fn connect(job: &'a Job, route: Route, mut members: Vec<Member<'a>>) -> Result<Self> {
        for unit in job.means.with_units() {
            if route.takes(unit) {
                members.push(Member::new(unit, None, false));
            }
        }

        let model = route.model();
        let all_symbols = job
            .context
            .map(&members, |member| DeviceSymbols::of(member.unit, model));
        for (position, symbols) in all_symbols.into_iter().enumerate() {
            let member = &mut members[position];
            member.position = position;
            member.symbols = symbols?;
            member.has_state = has_state(route, member)?;
        }

        let all_uses = uses_of(route, &members);
        for (member, uses) in members.iter_mut().zip(all_uses) {
            member.uses = uses.into_iter().collect();
        }
        Ok(Self { route, members })
    }

    /// Returns the members of the libraries, split into the groups that must be linked together.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut joins = self.direct_joins();
        loop {
            let mut sets = Sets::new(self.members.len());
            for &(a, b) in &joins {
                sets.join(a, b);
            }
            let mut sets = sets.into_sets();
            sets.retain(|set| self.members[set[0]].library.is_some());
            let groups: Vec<Group> = sets.iter().map(|set| self.group_of(set)).collect();

            let before = joins.len();
            for group in &groups {
                for borrowed in group.borrowed.iter().filter(|it| must_join(group, it)) {
                    joins.push((group.members[0].position, borrowed.position));
                }
            }
            if joins.len() == before {
                return groups;
            }
        }
    }

    /// Returns the pairs of members that belong together whatever else they use.
    fn direct_joins(&self) -> Vec<(usize, usize)> {
        let mut joins = Vec::new();
        let mut first_with_variable: HashMap<&Name, usize> = HashMap::new();
        let mut first_of_library = HashMap::new();
        for member in self.members.iter().filter(|it| it.library.is_some()) {
            let own = member.position;
            for &used in &member.uses {
                if self.members[used].library == member.library {
                    joins.push((own, used));
                }
            }
            for variable in member.symbols.merged_variables() {
                joins.push((own, *first_with_variable.entry(variable).or_insert(own)));
            }
            // A pointer to a device function is valid only within one CUDA device link.
            if self.route == Route::Nvcc {
                joins.push((own, *first_of_library.entry(member.library).or_insert(own)));
            }
        }
        joins
    }

    /// Returns the group of the members at `positions`, which borrows all else that they reach.
    pub fn group_of(&self, positions: &[usize]) -> Group<'_> {
        let mut reached = self.reached_from(positions);
        for position in positions {
            reached.remove(position);
        }
        Group {
            route: self.route,
            members: positions.iter().map(|&at| &self.members[at]).collect(),
            borrowed: reached.into_iter().map(|at| &self.members[at]).collect(),
        }
    }

    /// Returns `positions`, and those of all members that the ones there use, however indirectly.
    pub fn reached_from(&self, positions: &[usize]) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut pending = positions.to_vec();
        while let Some(position) = pending.pop() {
            if reached.insert(position) {
                pending.extend(&self.members[position].uses);
            }
        }
        reached
    }
}

/// A group borrows nothing that has state, and nothing from a library that it has members in.
fn must_join(group: &Group, borrowed: &Member) -> bool {
    let mut members = group.members.iter();
    borrowed.library.is_some()
        && (borrowed.has_state || members.any(|member| member.library == borrowed.library))
}

fn has_state(route: Route, member: &Member) -> Result<bool> {
    let has_variables = !member.symbols.variables.is_empty();
    if route != Route::Nvcc {
        return Ok(has_variables);
    }
    if links::awaited(member.unit).any(links::is_device_runtime) {
        return Ok(false);
    }

    // A CUDA link that borrows an object needs a copy of its host code too.
    let host = member.unit.host();
    let registers_variables = member.symbols.may_hide_variables
        && REGISTER_VARIABLE.iter().any(|name| host.imports_any(name));
    let symbols = object(member.unit)?.symbols()?;
    let has_initializers = symbols
        .iter()
        .any(|it| it.name.starts_with_any(&INITIALIZERS));
    Ok(has_variables || registers_variables || has_initializers)
}

/// Returns, for each member, the positions of those that a linker would take its symbols from.
fn uses_of(route: Route, members: &[Member]) -> Vec<BTreeSet<usize>> {
    let mut definers: HashMap<&Name, Vec<&Member>> = HashMap::new();
    for member in members {
        for name in member.symbols.exports.keys() {
            definers.entry(name).or_default().push(member);
        }
    }

    let mut all_uses = Vec::new();
    for member in members {
        let mut uses = BTreeSet::new();
        for name in member.symbols.imports.union(&member.symbols.weak_imports) {
            uses.extend(definer_for(member, name, &definers));
        }
        for (name, &linkage) in &member.symbols.exports {
            if linkage == Linkage::Weak
                && let Some(definer) = definer_for(member, name, &definers)
                && members[definer].symbols.exports[name] == Linkage::Strong
            {
                uses.insert(definer);
            }
        }
        all_uses.push(uses);
    }
    if route == Route::Nvcc {
        add_unseen_uses(members, &mut all_uses);
    }
    all_uses
}

/// A strong definition comes first, and then one of the user's own library.
fn definer_for(
    user: &Member,
    name: &Name,
    definers: &HashMap<&Name, Vec<&Member>>,
) -> Option<usize> {
    let candidates = definers.get(name)?.iter();
    let best = candidates.min_by_key(|definer| {
        let is_weak = definer.symbols.exports[name] != Linkage::Strong;
        (is_weak, definer.library != user.library, definer.position)
    });
    best.map(|definer| definer.position)
}

/// Only a cubin shows what it calls and defines. So a library with other code may use every object
/// that is not its own, and such an object may be used by every library.
fn add_unseen_uses(members: &[Member], all_uses: &mut [BTreeSet<usize>]) {
    let own_members: Vec<&Member> = members.iter().filter(|it| it.library.is_some()).collect();
    for library in own_members.chunk_by(|a, b| a.library == b.library) {
        let hides_imports = library.iter().any(|it| it.symbols.may_hide_imports);
        let first = library[0];
        for other in members.iter().filter(|it| it.library != first.library) {
            if hides_imports || other.symbols.may_hide_imports {
                all_uses[first.position].insert(other.position);
            }
        }
    }
}
