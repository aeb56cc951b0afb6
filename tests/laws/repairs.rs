//! Laws 4 and 5 for `repair --from`: it gives back what `thin` took, and changes nothing else.

use proptest::prelude::*;

use crate::driver::{self, some_gpus};
use crate::fatbin::{Library, Module, libraries, modules_in};
use crate::packages::{self, Member, RECORD};
use crate::tool::{Scratch, cases};

fn linked_libraries() -> impl Strategy<Value = Library> {
    libraries().prop_map(|library| Library {
        is_linked: true,
        ..library
    })
}

fn sorted(mut modules: Vec<Module>) -> Vec<Module> {
    for module in &mut modules {
        module.sort();
    }
    modules
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn a_repaired_wheel_has_its_code_again_and_keeps_all_else(
        library in linked_libraries(),
        gpus in some_gpus(),
        stamp in 0..60_u8,
    ) {
        let scratch = Scratch::new();
        let mut members = vec![
            Member { mode: 0o755, stamp, ..Member::new("demo/a.so", &library.bytes()) },
            Member { mode: 0o600, ..Member::new("demo/notes.txt", b"some text") },
        ];
        members.push(packages::record_of(&members));
        scratch.write("whole.whl", packages::zip(&members));
        let thin = format!("fatbundle thin whole.whl --for {} -o thin.whl", driver::list(&gpus));
        prop_assume!(scratch.status(&thin) == 0);

        scratch.run("fatbundle repair thin.whl --from whole.whl -o again.whl");
        let after = packages::unzip(&scratch.read("again.whl"));
        prop_assert_eq!(after.len(), members.len());
        for (old, new) in members.iter().zip(&after) {
            prop_assert_eq!((&old.name, old.mode, old.stamp), (&new.name, new.mode, new.stamp));
        }
        prop_assert_eq!(sorted(modules_in(&after[0].bytes)), sorted(library.modules));
        prop_assert_eq!(&after[1], &members[1]);
        prop_assert_eq!(after[2].name.as_str(), RECORD);
        prop_assert_eq!(&after[2].bytes, &packages::record_of(&after).bytes);
    }

    #[test]
    fn no_donor_takes_anything_from_any_gpu(library in linked_libraries(), donor in linked_libraries()) {
        let scratch = Scratch::new();
        scratch.write("a.so", library.bytes());
        scratch.write("donor.so", donor.bytes());
        if scratch.status("fatbundle repair a.so --from donor.so -o a.so") != 0 {
            prop_assert!(scratch.read("a.so") == library.bytes());
            return Ok(());
        }

        let after = modules_in(&scratch.read("a.so"));
        prop_assert_eq!(after.len(), library.modules.len());
        for (old, new) in library.modules.iter().zip(&after) {
            prop_assert!(old.iter().all(|code| new.contains(code)), "{:?} became {:?}", old, new);
        }
    }
}
