use std::path::Path;

use expect_test::expect;
use serde_json::json;

use super::*;
use crate::{
    config::Config,
    event::{Class, Field, FieldType, Time},
    journal::SchemaVersion,
};

fn configuration(share: &str) -> Result<Config, String> {
    let text = format!(
        "orgs: {{prod: {{url: 'https://acme.my.salesforce.com', auth: {{client_credentials: {{client_id: a, client_secret: b}}}},
           topics: [/event/Order__e, /data/ContactChangeEvent, {{name: /data/AccountChangeEvent, keep_records: true}}]}}}}
destinations: {{partner: {{stdout: {{}}, {share}}}}}"
    );
    Config::parse_and_check(&text, Path::new(""), validate).map_err(|problems| problems.to_string())
}

fn share(settings: &str) -> Share {
    Share::of("partner", &configuration(settings).unwrap().destinations["partner"]).unwrap()
}

fn accounts(filter: &str) -> Share {
    share(&format!("topics: [/data/AccountChangeEvent], filter: '{filter}'"))
}

fn topic(name: &str) -> Topic {
    Topic::new("prod", "00D000000000001AAA", name)
}

fn order(data: Value) -> Arc<Event> {
    let class = Class::platform(&topic("/event/Order__e"), "Order__e", "s");
    Arc::new(Event::new(class, "id".into(), Time::now(), data.to_string()))
}

fn change(action: Action, parts: Value) -> Arc<Event> {
    let mut data = json!({"entity": "Account", "id": "a", "fields": {}, "changed": [], "transaction": null});
    data.as_object_mut().unwrap().extend(parts.as_object().unwrap().clone());
    let class =
        Class::change(&topic("/data/AccountChangeEvent"), "AccountChangeEvent", "s", "Account", action);
    Arc::new(Event {
        subject: Some("a".into()),
        ..Event::new(class, "id".into(), Time::now(), data.to_string())
    })
}

fn moved(from: &str, to: &str) -> Arc<Event> {
    let states = json!({"fields": {"Site": to}, "changed": ["Site"], "record": {"Site": to, "Name": "n"}, "previous": {"Site": from}});
    change(Action::Updated, states)
}

fn shown(view: View) -> String {
    match view {
        View::Nothing => "nothing".to_owned(),
        View::Withheld(fault) => fault.message,
        View::Send(event) => format!(
            "{} {}",
            event.class.event_type.rsplit('.').next().unwrap(),
            str::from_utf8(&event.data).unwrap()
        ),
    }
}

#[test]
fn a_filter_reads_attributes_and_fields_in_any_letter_case() {
    let share = share(
        r#"topics: [/event/order__E], filter: 'type.endsWith("__e") && data.carrier__c == "Redrock" && data.N + 1 > 2.5'"#,
    );
    assert!(share.view(&order(json!({"Carrier__c": "Redrock", "N": 2}))).event().is_some());
    assert_eq!(share.view(&order(json!({"Carrier__c": null, "N": 2}))), View::Nothing);
    expect!["the filter could not judge the event: the event has no `carrier__c`"]
        .assert_eq(&shown(share.view(&order(json!({"N": 2})))));
}

#[test]
fn a_number_field_is_a_double_that_compares_with_whole_numbers() {
    for filter in [
        "data.N == 2 && data.N in [1, 2] && data.N > 1 && !(data.N != 2)",
        "data.N * 2.0 == 4 && int(data.N) % 2 == 0 && type(data.N) == double",
        r#"timestamp(data.Day + "T00:00:00Z") < timestamp(time) && matches(data.Day, "^20") && has(data.Day)"#,
        r#"data.?Day.orValue("").size() == 10 && [1].exists_one(n, n == 1) && [1].map(n, n).size() == 1"#,
    ] {
        let view = share(&format!("topics: [/event/Order__e], filter: '{filter}'"))
            .view(&order(json!({"N": 2.0, "Day": "2020-03-04"})));
        assert!(matches!(view, View::Send(_)), "{filter}: {view:?}");
    }
}

#[test]
fn the_reason_for_withholding_quotes_no_value() {
    for filter in [
        "data.A > 5",
        "int(data.A) > 5",
        "data.A",
        "data[data.A] == 1",
        "timestamp(data.A) > timestamp(time)",
    ] {
        let view = share(&format!("topics: [/event/Order__e], filter: '{filter}'"))
            .view(&order(json!({"A": "marker"})));
        assert!(
            matches!(&view, View::Withheld(fault) if !fault.to_string().contains("marker")),
            "{filter}: {view:?}"
        );
    }
}

#[test]
fn a_record_that_moves_shows_each_side_only_its_own_state() {
    let east = accounts(r#"data.record.Site == "east""#);
    let views = [("east", "west"), ("west", "east"), ("west", "north")]
        .map(|(from, to)| shown(east.view(&moved(from, to))));
    expect![[r#"
        removed {"entity":"Account","id":"a","fields":{},"changed":[],"transaction":null}
        synced {"entity":"Account","id":"a","fields":{"Site":"east","Name":"n"},"changed":[],"transaction":null,"record":{"Site":"east","Name":"n"},"previous":null}
        nothing"#]]
    .assert_eq(&views.join("\n"));
    assert_eq!(east.view(&change(Action::Updated, json!({"fields": {"Site": "east"}}))), View::Nothing);
    assert!(
        accounts("data.record.BillingAddress.City == null").view(&moved("east", "west")).event().is_some()
    );
}

#[test]
fn a_changed_filter_removes_and_syncs() {
    let [east, west] = ["east", "west"].map(|site| accounts(&format!(r#"data.record.Site == "{site}""#)));
    let changing = west.changing_from(&[east.settings]).unwrap();
    let action = |event| changing.view(&event).event().map(|event| event.record().unwrap().action);
    assert_eq!(action(moved("east", "east")), Some(Action::Removed));
    assert_eq!(action(moved("west", "west")), Some(Action::Synced));
    assert_eq!(action(moved("north", "north")), None);
}

#[test]
fn hidden_fields_leave_every_part_of_a_change() {
    let event = change(
        Action::Updated,
        json!({
            "fields": {"Margin__c": 1, "BillingAddress": {"City": "c", "Street": "s"}, "ShippingAddress": null},
            "changed": ["Margin__c", "BillingAddress.Street", "ShippingAddress", "Notes__c"],
            "diffs": {"Notes__c": "d"}, "record": {"Margin__c": 1, "Name": "n"}, "previous": {"Margin__c": 2},
        }),
    );
    let view = share("fields: {include: [name, billingaddress.city, ShippingAddress.City]}").view(&event);
    expect![[r#"updated {"entity":"Account","id":"a","fields":{"BillingAddress":{"City":"c"},"ShippingAddress":null},"changed":["ShippingAddress"],"transaction":null,"record":{"Name":"n"},"previous":{}}"#]]
        .assert_eq(&shown(view));
}

#[test]
fn a_key_that_has_been_hidden_since_leaves_the_subject() {
    let event =
        Arc::new(Event { subject: Some("k".into()), ..(*order(json!({"Old__c": "k", "A": 1}))).clone() });
    assert_eq!(share("fields: {exclude: [Old__c]}").view(&event).event().unwrap().subject, None);
    assert_eq!(share("fields: {exclude: [A]}").view(&event).event().unwrap().subject, event.subject);
}

#[test]
fn a_replay_shows_no_more_than_both_shares_allow() {
    let event = order(json!({"A": 1, "B": 2, "C": 3}));
    let view = share("fields: {exclude: [A]}").view_again(&share("fields: {exclude: [B]}"), &event);
    assert_eq!(shown(view), r#"Order__e {"C":3}"#);
    assert_eq!(
        share("types: ['*']").view_again(&share("types: ['com.salesforce.change.*']"), &event),
        View::Nothing
    );
}

#[test]
fn a_replay_shows_no_earlier_state_that_only_one_of_the_shares_allows() {
    let states =
        json!({"fields": {"Site": "east"}, "record": {"Site": "east"}, "previous": {"Site": "west"}});
    let event = change(Action::Synced, states);
    let (narrow, wide) = (accounts("data.record.Site == \"east\""), accounts("data.record.Site != null"));
    for view in [wide.view_again(&narrow, &event), narrow.view_again(&wide, &event)] {
        assert!(shown(view).ends_with(r#""previous":null}"#));
    }
}

#[test]
fn a_misspelt_name_blocks_unless_it_is_only_included() {
    let fields = vec![Field { name: "Margin__c".into(), field_type: FieldType::Number, members: Vec::new() }];
    let version = SchemaVersion {
        topic: topic("/data/AccountChangeEvent"),
        name: String::new(),
        schema_id: String::new(),
        first_seen: Time::now(),
        fields,
    };
    let finding = |share: Share| share.check_names(std::slice::from_ref(&version));
    assert_eq!(finding(share("fields: {exclude: [margin__c]}")), None);
    assert!(
        matches!(finding(share("fields: {exclude: [Margn__c]}")), Some(Finding::Blocks(fault)) if fault.remedy == "Did you mean `Margin__c`?")
    );
    assert!(matches!(finding(accounts("data.record.Margn__c != 1")), Some(Finding::Blocks(_))));
    assert!(matches!(finding(share("fields: {include: [Margn__c]}")), Some(Finding::Warns(_))));
}

#[test]
fn filters_that_cannot_work_are_refused() {
    let deep = format!("filter: '{}true{}'", "(".repeat(5000), ")".repeat(5000));
    let long = format!("filter: '{}1 == 1'", "1+".repeat(5000));
    let cases = [
        (&*long, "nests deeper than 12"),
        ("filter: 'data.A =='", "not valid CEL"),
        ("filter: 'id == \"a\" || [id].all(x, x.startswith(\"a\"))'", "calls `startswith`"),
        ("filter: 'subject.matches(\"*a\")'", "not a regular expression"),
        (&deep, "nests deeper than 12"),
        ("filter: 'subjct == \"a\"'", "Did you mean `subject`?"),
        ("filter: 'data.fields.Site == \"a\"'", "most updates lack the field"),
        ("topics: [/data/ContactChangeEvent], filter: 'data.record.A == 1'", "needs `keep_records: true`"),
        ("topics: [/data/AccountChangeEvent], filter: 'data.Site == 1'", "Read `data.record.FIELD`"),
        ("topics: [/data/AccountChangeEvent], filter: 'has(data.record.Site)'", "data.record.Site != null"),
    ];
    for (settings, expected) in cases {
        let problem = configuration(settings).err().unwrap_or_default();
        assert!(problem.contains(expected) && problem.contains("filter"), "{problem}");
    }
    configuration(
        "topics: [/data/AccountChangeEvent], filter: 'data.changed.exists(name, name == \"Site\")'",
    )
    .unwrap();
}
