package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const rememberedVersion = 1

// memory is the stored form: each setting's texts, as flags would give them.
type memory struct {
	Version  int                 `json:"version"`
	Settings map[string][]string `json:"settings"`
}

// chosen returns the texts of the settings that were given, or that code has
// set. Defaults stay out, so that they follow the host and the release.
func (s Settings) chosen(keep func(setting) bool) map[string][]string {
	defaults := Default()
	defaultRows := table(&defaults)
	texts := map[string][]string{}
	for i, row := range table(&s) {
		now := row.get()
		if keep(row) && (s.stated[row.name] || (len(now) > 0 && !slices.Equal(now, defaultRows[i].get()))) {
			texts[row.name] = append([]string{}, now...)
		}
	}
	return texts
}

// Remembered returns what [Settings.Over] needs at the next start. It leaves
// out the token and its file, the data directory and StopOnExit.
func (s Settings) Remembered() []byte {
	kept := s.chosen(func(row setting) bool { return !row.forget })
	data, _ := json.MarshalIndent(memory{rememberedVersion, kept}, "", "  ") // plain data always encodes
	return append(data, '\n')
}

// Over returns s laid over what was remembered, which is nil at a first start.
// What s was given wins setting by setting; labels and resources count as one each.
func (s Settings) Over(remembered []byte) (Settings, error) {
	stored := memory{Version: rememberedVersion}
	if remembered != nil {
		stored = memory{}
		if err := json.Unmarshal(remembered, &stored); err != nil || stored.Version < 1 {
			return Settings{}, errors.New("the remembered settings are damaged; remove their file, and start the agent with all its flags")
		}
	}
	if stored.Version > rememberedVersion {
		return Settings{}, fmt.Errorf("the remembered settings have version %d, and this covey knows only %d; run a newer covey", stored.Version, rememberedVersion)
	}
	winners := map[string][]given{}
	for name, texts := range stored.Settings {
		winners[name] = []given{{name: name, texts: texts, file: "the remembered --" + name}}
	}
	for name, texts := range s.chosen(func(setting) bool { return true }) {
		winners[name] = []given{{name: name, texts: texts, file: "--" + name}}
	}
	return build(winners)
}
