package files

import (
	"fmt"
	"slices"
	"strings"
)

// Comments start in this column, where the key and its example leave room.
const helpColumn = 44

// AppTemplate returns a working app file that shows every key with a comment.
func AppTemplate() string {
	return template("An app. Run it with: covey apply FILE", appFields(new(App)),
		"name", "executors", "executors.worker", "executors.worker.command",
		"executors.worker.count", "executors.worker.cores", "executors.worker.memory")
}

// ClusterTemplate returns a working cluster file that shows every key with a comment.
func ClusterTemplate() string {
	return template("A cluster. Check it with: covey validate FILE. Start it with: covey launch FILE", clusterFields(newCluster()),
		"name", "provider", "head", "head.instance_type", "head.count", "head.colocate",
		"pools", "pools.workers", "pools.workers.instance_type", "pools.workers.count", "pools.workers.max")
}

// template writes every field, commented out unless its path is among live.
func template(title string, fields []field, live ...string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n# To use a key that is commented out, remove the \"# \" before it and before its sections.\n\n", title)
	var write func(fields []field, path, indent string, inList bool)
	write = func(fields []field, path, indent string, inList bool) {
		for i, f := range fields {
			line := indent
			if !slices.Contains(live, path+f.name) {
				line += "# "
			}
			switch {
			case inList && i == 0:
				line += "- "
			case inList:
				line += "  "
			case path == "" && f.keys != nil:
				out.WriteString("\n")
			}
			fmt.Fprintf(&out, "%-*s # %s\n", helpColumn-1, line+f.name+": "+f.example, f.help)
			if f.keys != nil {
				write(f.keys(), path+f.name+".", indent+"  ", f.form == formSections)
			}
		}
	}
	write(fields, "", "", false)
	return out.String()
}
