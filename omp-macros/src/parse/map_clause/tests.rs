use syn::parse::Parser;

use super::*;

fn parse(clauses: &[&str]) -> Result<MapList> {
    let mut list = MapList::new("target", Kind::STRUCTURED);
    for clause in clauses {
        (|input: ParseStream<'_>| list.parse_clause(input)).parse_str(clause)?;
    }
    list.check_for_region().map(|()| list)
}

fn summary(clauses: &[&str]) -> String {
    let describe = |item: &MapItem| {
        let flags = [
            (item.always_to, ">"),
            (item.always_from, "<"),
            (item.present, "!"),
        ];
        let flags = flags
            .map(|(is_set, flag)| if is_set { flag } else { "" })
            .concat();
        format!(
            "{flags}{}({}|{})",
            item.kind.word(),
            item.name(),
            text(&item.section)
        )
    };
    let items: Vec<_> = parse(clauses).unwrap().items.iter().map(describe).collect();
    items.join(" ")
}

#[test]
fn every_form_parses() {
    for (clause, expected) in [
        ("to = a, b,", "to(a|) to(b|)"),
        ("from: a, alloc = b, c", "from(a|) alloc(b|) alloc(c|)"),
        ("a, tables::B", "tofrom(a|) tofrom(tables::B|)"),
        ("always, present, to = a", ">!to(a|)"),
        ("present always tofrom: a", "><!tofrom(a|)"),
        (
            "to = always, present, to",
            "to(always|) to(present|) to(to|)",
        ),
        (
            "to = self.grid.0[lo..=f(x, y)], (*p)[..]",
            "to(self.grid.0|lo..=f(x,y)) to(p|..)",
        ),
        ("to = a[..u8::MAX as usize]", "to(a|..u8::MAXasusize)"),
    ] {
        assert_eq!(summary(&[clause]), expected);
    }
}

#[test]
fn to_and_from_merge_in_either_order() {
    assert_eq!(summary(&["to = x", "from = x"]), "tofrom(x|)");
    assert_eq!(
        summary(&["from = x[1..n]", "to = x[1 .. n]"]),
        "tofrom(x|1..n)"
    );
    assert_eq!(summary(&["always, to = x", "from = x"]), ">tofrom(x|)");
    assert_eq!(summary(&["to = x, x, xs"]), "to(x|) to(xs|)");
}

#[test]
fn a_mistake_is_one_error_that_names_the_cure() {
    for (clauses, expected) in [
        (&["to = a", "alloc = a"][..], "both `to` and `alloc`"),
        (
            &["release = a"],
            "use one of `to`, `from`, `tofrom`, `alloc`",
        ),
        (&["always, to = a, from = b"], "a clause of its own"),
        (&["to = a, always, from = b"], "a clause of its own"),
        (&["to = a[0:n]"], "`a[start..end]`"),
        (&["to = a(1:n)"], "`a[start..end]`"),
        (&["to = &a"], "expected a variable"),
        (&["to ="], "expected a variable"),
        (&[""], "expected a variable"),
        (&["to = a[..n]", "from = a[n..]"], "one section"),
        (&["to = s.u", "from = s"], "overlaps `s.u`"),
        (&["to = grids[0]"], "bind this to a variable"),
    ] {
        let errors: Vec<_> = parse(clauses).err().into_iter().flatten().collect();
        assert_eq!(errors.len(), 1, "{clauses:?}");
        assert!(errors[0].to_string().contains(expected), "{}", errors[0]);
    }
}
