//! The Grafana dashboard.

use serde_json::{Value, json};

use super::Scope;
use crate::objects::{entries, list, merge};
use crate::{Problem, digest};

/// In the units of Grafana's grid.
const WIDTH: usize = 24;
const HEIGHT: usize = 8;

impl Scope<'_> {
    pub fn dashboard(&self) -> Result<String, Problem> {
        let outline = Self::read(&self.fill(include_str!("templates/dashboard.yaml.j2"), json!({}))?)?;
        let mut panels = Vec::new();
        for (index, row) in list(&outline["rows"]).iter().enumerate() {
            let (top, members) = (index * (HEIGHT + 1), list(&row["panels"]));
            let place = json!({ "x": 0, "y": top, "w": WIDTH, "h": 1 });
            panels.push(
                json!({ "type": "row", "title": row["title"], "gridPos": place, "collapsed": false, "panels": [] }),
            );
            let width = WIDTH / members.len().max(1);
            let place = |column: usize| json!({ "x": column * width, "y": top + 1, "w": width, "h": HEIGHT });
            panels.extend(members.iter().enumerate().map(|(column, member)| panel(member, place(column))));
        }
        panels.iter_mut().zip(1..).for_each(|(panel, id)| panel["id"] = json!(id));

        let chooser =
            json!({ "name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus" });
        let variables: Vec<Value> = [chooser].into_iter().chain(list(&outline["filters"]).iter().map(filter)).collect();
        let title =
            self.namespace.map_or(self.cluster.to_owned(), |namespace| format!("{} in {namespace}", self.cluster));
        let dashboard = json!({
            // Grafana takes 40 characters, which a name alone may have.
            "uid": format!("inspan-{}", &digest::of(&title)[..16]),
            "title": format!("inspan: {title}"),
            "tags": ["inspan"],
            "schemaVersion": 36,
            "time": { "from": "now-6h", "to": "now" },
            "refresh": "1m",
            "graphTooltip": 1,
            "templating": { "list": variables },
            "panels": panels,
        });
        Ok(format!("{dashboard:#}\n"))
    }
}

fn source() -> Value {
    json!({ "type": "prometheus", "uid": "${datasource}" })
}

fn filter(outline: &Value) -> Value {
    let mut variable = json!({
        "type": "query", "datasource": source(), "refresh": 2, "sort": 3,
        "multi": true, "includeAll": true, "allValue": ".*", "current": { "text": "All", "value": "$__all" },
    });
    merge(&mut variable, outline);
    variable
}

/// `lines` are drawn over time, and `bars` are taken at its end. Both have a query for each legend.
fn panel(outline: &Value, place: Value) -> Value {
    let has_bars = outline["bars"].is_object();
    let target = |((legend, query), id): ((&String, &Value), char)| json!({ "refId": id, "datasource": source(), "expr": query, "legendFormat": legend, "instant": has_bars, "range": !has_bars });
    let queries = entries(&outline["lines"]).chain(entries(&outline["bars"]));
    let bars =
        json!({ "orientation": "horizontal", "displayMode": "basic", "reduceOptions": { "calcs": ["lastNotNull"] } });
    json!({
        "type": if has_bars { "bargauge" } else { "timeseries" },
        "title": outline["title"],
        "gridPos": place,
        "datasource": source(),
        "fieldConfig": { "defaults": { "unit": outline["unit"], "min": 0, "color": { "mode": "palette-classic" } }, "overrides": [] },
        "options": if has_bars { bars } else { json!({}) },
        "targets": queries.zip('A'..='Z').map(target).collect::<Vec<_>>(),
    })
}
