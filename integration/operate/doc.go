// Package operate tests what a team needs to run a mesh: access, the API, metrics, the doctor, backups and the manual.
package operate
