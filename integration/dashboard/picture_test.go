package dashboard

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"covey/transport/wire"
)

// shares gives the percentage of a node's box that each cell covers on the screen.
func shares(node string) string {
	return all(tile(node)+" .cell") + `.map((cell) => {
		const [part, whole] = [cell, cell.parentElement].map((element) => element.getBoundingClientRect());
		return Math.round(100 * part.width * part.height / whole.width / whole.height);
	})`
}

func TestThePictureShowsThePlanToScale(t *testing.T) {
	status := madeUpMesh(8, 2, 16)
	status.Nodes[0].Capacity.GPUs = 2
	first := &status.Apps[0].Executors[0]
	first.Cores, first.MemoryMiB, first.GPUs, first.GPUDevices = 8, 16384, 0.5, []int{1}
	status.Apps[0].Master = &wire.ExecutorStatus{ID: "app-1.master", Node: "node-2", State: wire.StateRunning, Cores: 2, MemoryMiB: 1024}
	status.Apps[0].Executors[2].State = wire.StateDone
	status.Apps[0].Executors[3].State = wire.StateRestarting
	agent := startStandIn(t, scene{status: status})
	p := open(t, agent.link)

	want(p, shares("node-1"), []int{50, 6})
	p.wantCount(tile("node-1")+" .role.leader", 1)
	p.wantCount(".tile .role.voter", 2)
	p.wantCount(tile("node-2")+" .cell.master", 1)
	p.wantCount(tile("node-3")+" .cell", 1) // a finished executor holds no room
	p.wantCount(tile("node-4")+" .cell.idle", 1)
	want(p, "new Set("+all(".cell")+".map((cell) => getComputedStyle(cell).backgroundColor)).size", 2)
	headings := all(".picture h3") + ".map((heading) => heading.firstChild.data)"
	want(p, headings, []string{"zone a", "zone b", "zone c", "zone d"})

	p.click(".choice label:nth-child(2) input")
	want(p, shares("node-1"), []int{25, 3})
	p.click(".choice label:nth-child(3) input")
	want(p, shares("node-1"), []int{25})
	p.wantCount(".cell", 1)
	p.do(chromedp.Focus(chromedp.CSS("select")))
	p.press(kb.ArrowDown)
	want(p, headings, []string{"pool spot", "pool steady"})

	agent.change(func(status *wire.Status) {
		status.Nodes[7].Status = wire.NodeDown
		status.Leader = "node-2"
	})
	p.wantText(tile("node-8"), "down")
	p.wantCount(tile("node-2")+" .role.leader", 1)
	p.wantText(".figures", "7 / 8", "1 down")
}

func TestTextIsLegibleInBothThemes(t *testing.T) {
	status := madeUpMesh(4, 12, 12)
	status.Nodes[1].Status, status.Nodes[2].Status = wire.NodeDraining, wire.NodeDown
	p := open(t, startStandIn(t, scene{status: status}).link)
	p.wantCount(".cell", 12)
	// Contrast as the Web Content Accessibility Guidelines define it, against the nearest opaque background.
	const measure = `
		const luminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((v) => v / 255)
			.map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
			.reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0);
		const behind = (element) => {
			const colour = getComputedStyle(element).backgroundColor;
			return colour.startsWith("rgb(") ? luminance(colour) : behind(element.parentElement);
		};
		const contrast = (element) => {
			const pair = [luminance(getComputedStyle(element).color), behind(element)];
			return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
		};`
	for scheme, bright := range map[string]bool{"light": true, "dark": false} {
		p.prefer(scheme)
		want(p, "{"+measure+"behind(document.body) > 0.5}", bright)
		want(p, "{"+measure+all("body *")+".filter((element) => element.textContent && contrast(element) < 4.5).map((element) => element.outerHTML.slice(0, 80))}", []string{})
	}
}

func TestEverythingWorksByKeyboard(t *testing.T) {
	agent := startStandIn(t, scene{status: madeUpMesh(12, 2, 24), outcome: wire.ChangeResult{
		Status:  madeUpMesh(1, 0, 0),
		Changes: []wire.PlanChange{{Action: wire.ActionMove, ID: "app-1.worker.4", From: "node-5", Node: "node-1"}},
	}})
	p := open(t, agent.link)
	p.wantCount(".tile", 12)
	p.pressSlash()
	for _, step := range []struct{ keys, focus string }{
		{kb.Tab, tile("node-1")},
		{kb.ArrowRight, tile("node-2")},
		{kb.ArrowDown, tile("node-5")},
		{kb.End, tile("node-12")},
		{kb.ArrowUp + kb.ArrowUp + kb.ArrowLeft, tile("node-5")},
		{kb.Enter, "main"},
		{kb.Tab, "#drain"},
		{kb.Enter, "#commit"},
		{kb.Escape, "#drain"},
		{kb.Escape, tile("node-5")},
		{kb.Tab, `.apps a[data-key="app-1"]`}, // the whole picture is one stop
	} {
		p.press(step.keys)
		p.wantFocus(step.focus)
	}
	want(p, all(".cell")+`.filter((cell) => getComputedStyle(cell).opacity === "1").length`, 12)

	agent.change(func(status *wire.Status) { status.Apps[1].Name = "another" })
	p.wantText(".apps a:first-child", "another")
	p.wantFocus(`.apps a[data-key="app-1"]`)

	p.press(kb.Enter)
	p.wantFocus("main")
	p.press(kb.Tab + kb.Enter)
	p.wantFocus("dialog input")
	p.press("20" + kb.Enter)
	p.wantFocus("#commit")
	p.press(kb.Enter)
	p.wantFocus("#scale")
	p.press(kb.Tab + kb.Tab + kb.Enter)
	p.wantCount(".log", 1)
	p.wantFocus("main [aria-current]")
}

func TestAThousandNodesStayUsable(t *testing.T) {
	agent := startStandIn(t, scene{status: madeUpMesh(1000, 8, 10000)})
	p := open(t, agent.link)
	p.wantCount(".tile", 1000)
	p.wantCount(".cell", 10000)
	p.wantText(".figures", "10,000 / 10,000")
	p.photograph("large")

	p.pressSlash()
	p.press(kb.Tab + kb.End)
	p.wantFocus(tile("node-1000"))
	eval[bool](p, `window.touched = new Set();
		new MutationObserver((records) => records.forEach(({ target }) => touched.add(target.closest?.(".tile")?.dataset.key)))
			.observe(document.querySelector(".picture"), { subtree: true, childList: true, attributeFilter: ["class", "style"] }), true`)
	agent.change(func(status *wire.Status) { status.Apps[0].Executors[499].State = wire.StateRestarting })
	p.wantCount(".cell.idle", 1)
	want(p, "[...touched].filter(Boolean)", []string{"node-500"})
	p.wantFocus(tile("node-1000"))

	p.replace("input[type=search]", "zone=b pool=spot")
	p.wantCount(".tile", 125)
	p.photograph("medium")
	p.click(`.apps a[data-key="app-1"]`)
	p.wantText(".pager", "1–100 of 1,250")
	p.click(".pager button:last-child")
	p.wantText("tbody", "app-1.worker.199")
	p.replace("input[type=search]", "restarting")
	p.wantCount("tbody .badge", 1)
}

func TestCrowdedNodesAndLongLogsStayBounded(t *testing.T) {
	status := madeUpMesh(1, 2, 10000)
	var logs []wire.LogLine
	for i := range 20000 {
		logs = append(logs, wire.LogLine{ID: "app-1.worker.0", Text: fmt.Sprint("line ", i)})
	}
	p := open(t, startStandIn(t, scene{status: status, logs: logs}).link)
	want(p, shares("node-1"), []int{50, 50})
	p.click(`.apps a[data-key="app-1"]`)
	p.click("tbody a")
	p.wantText(".log > :last-child", "line 19999")
	p.wantCount(".log > *", 2000)
}

// BenchmarkThousandNodes times a change from the agent to the frame that shows it.
func BenchmarkThousandNodes(b *testing.B) {
	agent := startStandIn(b, scene{status: madeUpMesh(1000, 8, 10000)})
	p := open(b, agent.link)
	shown := func(version uint64) {
		eval[bool](p, fmt.Sprintf(`new Promise(function look(resolve) {
			const there = document.querySelector("#mesh").textContent.includes("plan %d");
			requestAnimationFrame(() => there ? resolve(true) : look(resolve));
		})`, version))
	}
	version := uint64(1)
	for _, executors := range []int{1, 1000} {
		b.Run(fmt.Sprint("change-", executors), func(b *testing.B) {
			shown(version)
			for b.Loop() {
				state := []wire.ExecutorState{wire.StateRunning, wire.StatePlaced}[version%2]
				version = agent.change(func(status *wire.Status) {
					for i := range executors {
						status.Apps[0].Executors[i].State = state
					}
				})
				shown(version)
			}
		})
	}
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			p.do(chromedp.Reload())
			shown(version)
		}
	})
}
