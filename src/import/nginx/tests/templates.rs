use super::*;

#[test]
fn placeholders_are_filled_in_each_usual_spelling() {
    for written in ["${BURST}", "$BURST", "{{ BURST }}", "{{ .BURST | int }}", "${OTHER:-4}"] {
        let text = format!("{ZONES} limit_req zone=a burst={written};");
        let config = load_with(text, &defining(&[("BURST", "4")])).unwrap();
        assert_eq!(config.limits[0].settings.burst(0), Some(4), "{written}");
    }
}

#[test]
fn a_placeholder_that_changes_no_decision_needs_no_value() {
    let config = with_zones(
        "server { listen ${PORT}; server_name {{ domain }}; root $ROOT;
             location / { limit_req zone=a; proxy_pass http://${HOST}:{{ port }}; } }",
    );
    assert_eq!(zones(&config, &get("/")), "a");
    let named = load("limit_req_zone all zone=$ZONE:1m rate=1r/s; limit_req zone=$ZONE;", None);
    assert_eq!(zones(&named.unwrap(), &[]), "$ZONE");
}

#[test]
fn a_header_can_be_given_one_value() {
    let text = "map $http_x_token $who { '' $binary_remote_addr; default $http_x_token; }
        limit_req_zone $who zone=a:1m rate=1r/s; limit_req zone=a;";
    assert_eq!(needed(&load(text, None).unwrap()).len(), 2);
    let config = load_with(text, &defining(&[("http_x_token", "")])).unwrap();
    assert_eq!(needed(&config), [Field::Ip]);
    assert_eq!(evaluate(&*config.limits[0].key, &[(Field::Ip, "x")]).as_deref(), Some("x"));
}
