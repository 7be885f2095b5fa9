package placement

import (
	"cmp"

	"covey/placement/internal/pqueue"
)

// Packing weighs this many hosts beyond those that it needs. In a smaller mesh
// it sees every host; in a larger one the tightest stand for the rest.
const packingSample = 256

// candidate is a host with its standing under a strategy: lower is better, then the name.
type candidate struct {
	*host
	rank    [4]int64
	devices []int // where the strategy cares which
}

func byRank(a, b candidate) int {
	for i := range a.rank {
		if a.rank[i] != b.rank[i] {
			return cmp.Compare(a.rank[i], b.rank[i])
		}
	}
	return byName(a.host, b.host)
}

// domain is the candidates with one value of the spread_by label.
type domain struct {
	// load is the group's executors there; the domain of hosts without the label counts as fullest.
	load  int
	hosts *pqueue.Queue[candidate]
}

func byLoad(a, b *domain) int {
	if a.load != b.load {
		return cmp.Compare(a.load, b.load)
	}
	return byRank(a.hosts.Peek(), b.hosts.Peek())
}

// domainOf names a host's value of a label; "" stands for none.
func domainOf(h *host, label string) string {
	if label == "" {
		return ""
	}
	return h.Labels[label]
}

// domainLoads counts the group's live executors by the value of a label.
func (s *ledger) domainLoads(g *group, label string) map[string]int {
	if label == "" {
		return nil
	}
	loads := map[string]int{"": MaxExecutorsPerGroup}
	for id, n := range g.perNode.All() {
		loads[domainOf(s.host(id), label)] += n
	}
	return loads
}

// chooser hands out hosts for one group, best first.
type chooser struct {
	request
	want     int
	gpus     *fragmentation // nil unless packing where GPUs are asked for
	domains  *pqueue.Queue[*domain]
	gathered []candidate
}

// chooser gathers enough of the accepted hosts to make want choices.
func (p *pass) chooser(r request, want int, accept func(*host) bool) *chooser {
	r.group = p.now(r.group)
	c := &chooser{request: r, want: want}
	if r.spec.Strategy == Pack {
		c.gpus = p.fragmentation()
	}
	p.gather(c, func(h *host) bool { return h.admits(r.demand) && accept(h) && !p.paused(h.ID) })
	c.domains = pqueue.New(byLoad, p.domainsOf(c)...)
	return c
}

// domainsOf divides the gathered hosts by their value of the spread_by label.
func (p *pass) domainsOf(c *chooser) (domains []*domain) {
	label := c.spec.SpreadBy
	if len(c.gathered) == 0 {
		return nil
	}
	if label == "" {
		return []*domain{{hosts: pqueue.New(byRank, c.gathered...)}}
	}
	loads := p.domainLoads(c.group, label)
	if c.leaving != nil {
		loads[domainOf(p.host(c.leaving.Node), label)]--
	}
	members := map[string][]candidate{}
	for _, each := range c.gathered {
		members[each.Labels[label]] = append(members[each.Labels[label]], each)
	}
	for value, hosts := range members {
		domains = append(domains, &domain{loads[value], pqueue.New(byRank, hosts...)})
	}
	return domains
}

// gather walks the index only until no later host could be among the choices.
func (p *pass) gather(c *chooser, fits func(*host) bool) {
	cores, whole := c.demand.size.MilliCores, c.spec.SpreadBy != "" || c.gpus != nil
	if c.spec.Strategy == Pack && !whole {
		p.gatherTightest(c, fits)
		return
	}
	holdersKnown := c.spec.Strategy == Consolidate && !whole
	if holdersKnown {
		for id := range c.perNode.All() {
			if h := p.host(id); fits(h) {
				c.add(h)
			}
		}
	}
	fresh := 0
	for h := range p.roomiest(cores) {
		holder := c.live > 0 && h.count(c.rules) > 0
		if holder && holdersKnown || !fits(h) {
			continue
		}
		c.add(h)
		if fresh += one(!holder); fresh == c.want && !whole {
			return
		}
	}
}

func (p *pass) gatherTightest(c *chooser, fits func(*host) bool) {
	room, spare := 0, packingSample
	for h := range p.tightest(c.demand.size.MilliCores) {
		if !fits(h) {
			continue
		}
		c.add(h)
		if room < c.want {
			room += h.holds(c.demand, c.want)
		} else if spare--; spare == 0 {
			return
		}
	}
}

func (c *chooser) add(h *host) {
	switch judged := c.judge(h); {
	case c.want > 1 || c.spec.SpreadBy != "" || len(c.gathered) == 0:
		c.gathered = append(c.gathered, judged)
	case byRank(judged, c.gathered[0]) < 0:
		c.gathered[0] = judged // one choice needs only the best
	}
}

func (c *chooser) judge(h *host) candidate {
	switch c.spec.Strategy {
	case Spread:
		return candidate{host: h, rank: [4]int64{int64(h.count(c.rules)), -h.freeCores()}}
	case Consolidate:
		return candidate{host: h, rank: [4]int64{-int64(h.count(c.rules)), -h.freeCores()}}
	default:
		return c.judgePacking(h)
	}
}

// best returns the host for the next executor.
func (c *chooser) best() (candidate, bool) {
	if c.domains.Len() == 0 {
		return candidate{}, false
	}
	return c.domains.Peek().hosts.Peek(), true
}

// took says that the best host got an executor, and is now as given; nil retires it.
func (c *chooser) took(now *host) {
	d := c.domains.Pop()
	d.hosts.Pop()
	d.load++
	if now != nil && now.admits(c.demand) {
		d.hosts.Push(c.judge(now))
	}
	if d.hosts.Len() > 0 {
		c.domains.Push(d)
	}
}
