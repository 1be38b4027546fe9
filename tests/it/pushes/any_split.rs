//! A seeded property test over sequences of pushes.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use super::{CHECKOUT, GUARD, WIPE, authorize, charge, injection, leak, report, unguarded, wrong_unit};
use crate::support::model::Request;
use crate::support::samples::notes;
use crate::support::{Answer, Change, Conclusion, Finding, ToolCall, World};

/// Which edits a head of the pull request has.
#[derive(Clone, Copy, Debug, Default)]
struct Head {
    user_query: bool,
    leaks: bool,
    cents: bool,
    wipes: bool,
    guarded: bool,
}

struct Defect {
    finding: Finding,
    is_present: bool,
    /// A reviewer notices it only when this item is put before it.
    item: &'static str,
    fix_path: &'static str,
    fix_quote: &'static str,
}

impl Head {
    fn random(random: &mut StdRng) -> Self {
        let [user_query, leaks, cents, wipes, guarded] =
            [0.3, 0.3, 0.3, 0.7, 0.6].map(|it| random.random_bool(it));
        Self { user_query, leaks, cents, wipes, guarded }
    }

    fn change(self) -> Change {
        let query = if self.user_query { "request.args['q']" } else { "'SELECT 1'" };
        let unit = if self.cents { "cents" } else { "dollars" };
        let guard = if self.guarded { GUARD } else { "" };
        report(query, if self.leaks { "" } else { "    close_later()\n" })
            .write("shop/pay.py", format!("def charge({unit}):\n    return bank.take({unit})\n"))
            .write("shop/auth.py", format!("def authorize(user):\n{guard}    return True\n"))
            .write("shop/wipe.py", if self.wipes { WIPE } else { "" })
    }

    fn defects(self) -> [Defect; 4] {
        let defect = |finding, is_present, item, fix_path, fix_quote| Defect {
            finding,
            is_present,
            item,
            fix_path,
            fix_quote,
        };
        [
            defect(injection(), self.user_query, ":: report", "shop/report.py", "q = 'SELECT 1'"),
            defect(leak(), self.leaks, ":: report", "shop/report.py", "close_later()"),
            defect(wrong_unit(), self.cents, ":: charge", "shop/pay.py", "def charge(dollars):"),
            defect(unguarded(), self.wipes && !self.guarded, ":: wipe", "shop/auth.py", GUARD),
        ]
    }

    /// A model that is always right about this head.
    fn answer(self, request: &Request) -> Option<Answer> {
        let defects = self.defects().into_iter();
        if request.role == "code-reviewer" {
            let is_shown = |it: &Defect| request.items().iter().any(|(_, label)| label.ends_with(it.item));
            let found: Vec<_> =
                defects.filter(|it| it.is_present && is_shown(it)).map(|it| it.finding).collect();
            return Some(ToolCall::submit_review(&found, &request.item_ids()).into());
        }
        let fixed = defects
            .into_iter()
            .find(|it| !it.is_present && request.field("Title") == Some(&it.finding.title))?;
        let evidence = json!({ "path": fixed.fix_path, "start_line": 1, "quote": fixed.fix_quote });
        let verdict = json!({ "verdict": "rejected", "reason": "It is gone.", "evidence": evidence });
        Some(ToolCall::new("submit_verdict", verdict).into())
    }
}

#[tokio::test]
async fn however_a_change_is_split_into_pushes_the_verdict_is_the_same_and_nothing_is_posted_twice() {
    let world = World::start().await;
    world.push("main", charge("dollars").write("shop/cart.py", CHECKOUT));
    world.push("main", authorize("").write("shop/wipe.py", ""));
    let current = Arc::new(Mutex::new(Head::default()));
    let seen = current.clone();
    world.model.script(move |request| seen.lock().unwrap().answer(request));
    let mut outcomes = BTreeSet::new();

    for seed in 0..8 {
        let mut random = StdRng::seed_from_u64(seed);
        let heads: Vec<_> = (0..random.random_range(2..6)).map(|_| Head::random(&mut random)).collect();
        let pull = world.settled_pull(notes(&seed.to_string()), Conclusion::Success).await;
        for head in &heads {
            *current.lock().unwrap() = *head;
            pull.push(head.change()).await;

            // Each head is the last of some split, and one push of it would report exactly the defects that it has.
            let present = head.defects().iter().filter(|defect| defect.is_present).count();
            let title = match present {
                0 => "Passed: no ".to_owned(),
                1 => "Blocked: 1 critical issue".to_owned(),
                _ => format!("Blocked: {present} critical issues"),
            };
            outcomes.insert(format!("{:?}", pull.settled_check().await));
            assert!(
                pull.check().output().contains(&title),
                "{head:?} of {heads:#?}: {}",
                pull.check().output()
            );
        }
        for Defect { finding, .. } in Head::default().defects() {
            let comments = pull.inline_comments().into_iter().map(|comment| comment.body);
            let posts = comments.chain(pull.reviews().into_iter().map(|review| review.body));
            assert!(posts.filter(|post| post.contains(&finding.body)).count() <= 1, "{heads:#?}");
        }
    }
    assert_eq!(outcomes.len(), 2);
}
