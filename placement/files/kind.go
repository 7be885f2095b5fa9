package files

import "slices"

// The kinds of file that [Kind] tells apart.
const (
	KindApp      = "app"
	KindCluster  = "cluster"
	KindScenario = "scenario"
)

// Kind tells app, cluster and scenario files apart by their keys. A file that is
// none of them counts as an app file, whose reader then names the fault.
func Kind(data []byte) string {
	docs, err := documents("", data, MaxAppBytes)
	if err != nil || len(docs) == 0 {
		return KindApp
	}
	entries, err := docs[0].entries()
	if err != nil {
		return KindApp
	}
	appKeys, clusterKeys := fieldNames(appFields(new(App))), fieldNames(clusterFields(newCluster()))
	clusterLead := 0
	for _, entry := range entries {
		if entry.key == "nodes" || entry.key == "steps" {
			return KindScenario
		}
		if slices.Contains(clusterKeys, entry.key) {
			clusterLead++
		}
		if slices.Contains(appKeys, entry.key) {
			clusterLead--
		}
	}
	if clusterLead > 0 {
		return KindCluster
	}
	return KindApp
}
