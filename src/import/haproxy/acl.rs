//! ACLs, and the conditions that rules make of them.

use super::scope::Scope;
use super::term::{
    Alternatives, MAX_ALTERNATIVES, RequestTest, Term, TermTest, both, negated, plain, unreadable,
    without_counters,
};
use crate::import::Excerpt;
use crate::import::probe::RequestProbe;
use crate::import::sources::Filled;
use crate::model::did_you_mean;

const PREDEFINED: [(&str, &str); 14] = [
    ("TRUE", "always_true"),
    ("FALSE", "always_false"),
    ("HTTP", "always_true"),
    ("LOCALHOST", "src 127.0.0.1/8 ::1"),
    ("METH_GET", "method GET HEAD"),
    ("METH_HEAD", "method HEAD"),
    ("METH_POST", "method POST"),
    ("METH_PUT", "method PUT"),
    ("METH_DELETE", "method DELETE"),
    ("METH_OPTIONS", "method OPTIONS"),
    ("METH_CONNECT", "method CONNECT"),
    ("METH_TRACE", "method TRACE"),
    ("HTTP_URL_SLASH", "url_beg /"),
    ("HTTP_URL_STAR", "url *"),
];

impl Scope<'_> {
    /// `words` starts with `if` or `unless`, or is empty.
    pub fn condition(&self, words: &[Filled]) -> Alternatives {
        let Some((keyword, rest)) = words.split_first() else { return vec![vec![]] };
        let name = rest.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        let read = || {
            let mut condition = self.alternatives(rest)?;
            if let [_, _, ..] = condition[..]
                && let Some(holds) = without_counters(&condition)
            {
                condition = vec![vec![plain(&format!("({name})"), holds, &keyword.at)]];
            }
            if keyword.text == "unless" { negated(&condition) } else { Some(condition) }
        };
        read().unwrap_or_else(|| {
            let problem =
                format!("this condition is malformed, or has over {MAX_ALTERNATIVES} cases");
            let blocker = keyword.at.remark(problem, "check its braces, or split the rule");
            unreadable(blocker)
        })
    }

    fn alternatives(&self, mut words: &[Filled]) -> Option<Alternatives> {
        let (mut done, mut current, mut is_negated) = (Vec::new(), vec![vec![]], false);
        while let Some((word, rest)) = words.split_first() {
            words = rest;
            let name = word.text.trim_start_matches('!');
            is_negated ^= (word.text.len() - name.len()) % 2 == 1;
            let acl = match name {
                "" => continue,
                "||" | "or" | "OR" => {
                    done.extend(std::mem::replace(&mut current, vec![vec![]]));
                    continue;
                }
                "{" => {
                    let (inside, rest) =
                        words.split_at(words.iter().position(|it| it.text == "}")?);
                    words = &rest[1..];
                    self.test(None, inside.split_first()?)
                }
                _ => self.named(name, &word.at),
            };
            current = both(&current, &if is_negated { negated(&acl)? } else { acl })?;
            is_negated = false;
        }
        done.extend(current);
        (done.len() <= MAX_ALTERNATIVES).then_some(done)
    }

    fn named(&self, name: &str, at: &Excerpt) -> Alternatives {
        if let Some(value) = self.options.define.get(name) {
            return vec![vec![plain(name, RequestProbe::constant(value == "true"), at)]];
        }
        let mut alternatives = Vec::new();
        for line in self.section.named("acl").filter(|line| line.word(1) == name) {
            alternatives.extend(match (&line.doubt, line.words[2..].split_first()) {
                (Some(doubt), _) if self.mentions_counter(line.word(2)) => {
                    unreadable(doubt.clone())
                }
                (Some(doubt), _) => {
                    vec![vec![plain(name, RequestProbe::unknown(doubt.clone()), at)]]
                }
                (None, Some(words)) => self.test(Some(name), words),
                (None, None) => Vec::new(),
            });
        }
        if alternatives.is_empty() {
            if let Some((_, text)) = PREDEFINED.iter().find(|(own, _)| *own == name) {
                let words: Vec<_> =
                    text.split(' ').map(|it| Filled::new(it, at, self.options)).collect();
                return self.test(Some(name), (&words[0], &words[1..]));
            }
            let known = self.section.named("acl").map(|line| line.word(1));
            let cure = format!(
                "{}, or say whether it holds with `define.{name} = \"false\"`",
                did_you_mean(name, known)
            );
            let blocker = at.remark(format!("this section has no ACL `{name}`"), cure);
            // Names in capitals are HAProxy's own, and none of those reads a counter.
            if name.contains(|letter: char| letter.is_lowercase()) {
                return unreadable(blocker);
            }
            return vec![vec![plain(name, RequestProbe::unknown(blocker), at)]];
        }
        let Some(mut holds) = without_counters(&alternatives) else { return alternatives };
        for blocker in holds.blockers.iter_mut().filter(|it| !it.cure.contains("the ACL holds")) {
            blocker.cure +=
                &format!(", or say whether the ACL holds with `define.{name} = \"false\"`");
        }
        let mut tests = alternatives.iter().flatten().filter_map(|term| match &term.test {
            TermTest::Request(test) => Some(test.clone()),
            TermTest::Counter(_) => None,
        });
        let Some(mut whole) = tests.next() else { return alternatives };
        for test in tests {
            whole.text += &format!(" or {}", test.text);
            let pair = whole.prefixes.zip(test.prefixes).filter(|(one, other)| one.0 == other.0);
            whole.prefixes = pair.map(|(one, other)| (one.0, [one.1, other.1].concat()));
        }
        let test = TermTest::Request(RequestTest { holds, ..whole });
        vec![vec![Term { test, is_negated: false, at: at.clone() }]]
    }
}
