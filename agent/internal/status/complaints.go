package status

import "sync"

// Complaints holds a line of text for some groups. The zero value is empty, and safe for concurrent use.
type Complaints struct {
	mu    sync.Mutex
	texts map[[2]string]string
}

// Set reports whether the group's text has changed. An empty one withdraws the complaint.
func (c *Complaints) Set(app, group, text string) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.texts == nil {
		c.texts = map[[2]string]string{}
	}
	key := [2]string{app, group}
	changed = c.texts[key] != text
	if delete(c.texts, key); text != "" {
		c.texts[key] = text
	}
	return changed
}

func (c *Complaints) of(app, group string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.texts[[2]string{app, group}]
}
