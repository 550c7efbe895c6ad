// <why-chart kind="..." values="JSON"> draws itself with ECharts.
// Users' text reaches a label only through a function, and a tooltip only as a text node: ECharts reads
// a string as a template in the one and as HTML in the other.

(() => {
  const darkMode = matchMedia("(prefers-color-scheme: dark)");

  function currentTheme() {
    const style = getComputedStyle(document.body);
    const colour = (name) => style.getPropertyValue(`--${name}`).trim();
    const names = ["ink", "muted", "line", "edge", "card"];
    const colours = Object.fromEntries(names.map((name) => [name, colour(name)]));
    return { ...colours, series: Array.from({ length: 9 }, (_, place) => colour(`series-${place}`)), font: style.fontFamily };
  }

  function tooltip({ data }) {
    const box = document.createElement("div");
    box.className = "tip";
    for (const line of data.tip) box.appendChild(document.createElement("div")).textContent = line;
    return box;
  }

  const axis = (theme, name, more) => ({
    name,
    nameLocation: "middle",
    nameGap: 28,
    nameTextStyle: { color: theme.muted },
    axisLabel: { color: theme.muted, hideOverlap: true },
    axisLine: { show: false },
    axisTick: { show: false },
    splitLine: { lineStyle: { color: theme.line } },
    ...more,
  });

  const plane = (theme, { x, y }, more = {}) => ({
    grid: { left: 8, right: 24, top: more.top ?? 20, bottom: 8, outerBoundsMode: "same" },
    xAxis: axis(theme, x, more.x),
    yAxis: axis(theme, y, more.y),
  });

  const label = (theme, more) => ({ show: true, color: theme.ink, lineHeight: 15, formatter: ({ data }) => data.text, ...more });

  // Runs may lie on top of each other, so shapes and a legend tell them apart, and no labels beside them.
  const symbols = ["circle", "triangle", "diamond", "rect"];

  // A legend wraps, so that it names every series at once.
  const legend = (theme) => ({ top: 0, left: 0, itemWidth: 14, textStyle: { color: theme.ink } });
  const legendHeight = (names, width) => 20 + 24 * Math.ceil(names.reduce((sum, name) => sum + 34 + 7 * name.length, 0) / width);

  const kinds = {
    cloud: (values, theme) => ({
      ...plane(theme, values, { x: { type: "log" } }),
      series: [{ type: "scatter", data: values.points, symbolSize: 6, itemStyle: { opacity: 0.45 } }],
    }),

    points: (values, theme, width) => ({
      ...plane(theme, values, { top: legendHeight(values.points.map(({ text }) => text), width) }),
      legend: legend(theme),
      series: values.points.map((point) => ({
        type: "scatter",
        name: point.text,
        data: [point],
        symbolSize: 13,
        itemStyle: { color: theme.series[point.colour % theme.series.length], opacity: 0.9 },
        symbol: symbols[point.colour % symbols.length],
      })),
    }),

    curves: (values, theme, width) => ({
      ...plane(theme, values, { top: legendHeight(values.curves.map(({ name }) => name), width) }),
      legend: legend(theme),
      series: values.curves.map(({ name, colour, points }) => ({
        type: "line",
        name,
        data: points,
        symbol: "circle",
        symbolSize: 7,
        color: theme.series[colour % theme.series.length],
      })),
    }),

    sankey: ({ nodes, links }, theme, width) => ({
      series: [
        {
          type: "sankey",
          data: nodes.map((node) => ({ ...node, itemStyle: { color: theme.series[node.colour] ?? theme.edge } })),
          links,
          left: 0,
          right: 76,
          top: 12,
          bottom: 20,
          nodeWidth: 10,
          nodeGap: 32,
          draggable: false,
          emphasis: { focus: "adjacency" },
          lineStyle: { color: "gradient", opacity: 0.25 },
          label: label(theme, width < 560 && { fontSize: 10, lineHeight: 11, width: 66, overflow: "break" }),
        },
      ],
    }),

    // Sources on the left and targets on the right, at fixed places, so that long titles never collide.
    neighbourhood({ centre, sources, targets }, theme, width, height) {
      const room = width * 0.36;
      const column = (neighbours, side, x, colour) =>
        neighbours.map((neighbour, place) => ({
          ...neighbour,
          id: `${side}${place}`,
          value: [x, height / 2 + 14 + ((place - (neighbours.length - 1) / 2) * (height - 60)) / 6],
          itemStyle: { color: colour },
          label: { position: side, width: room - 14, overflow: "break", height: 28, lineOverflow: "truncate" },
        }));
      const left = column(sources, "left", room, theme.series[1]);
      const right = column(targets, "right", width - room, theme.series[0]);
      const middle = { ...centre, id: "centre", value: [width / 2, height / 2 + 14], symbolSize: 20 };
      const link = (node, source, target) => ({
        source,
        target,
        tip: node.tip,
        lineStyle: { width: 1 + 3 * node.weight, color: node.itemStyle.color },
      });
      return {
        grid: { left: 0, right: 0, top: 0, bottom: 0 },
        xAxis: { show: false, min: 0, max: width },
        yAxis: { show: false, min: 0, max: height, inverse: true },
        graphic: [
          { type: "text", left: 0, top: 6, style: { text: "Lead to it", fill: theme.muted } },
          { type: "text", right: 0, top: 6, style: { text: "It leads to", fill: theme.muted } },
        ],
        series: [
          {
            type: "graph",
            coordinateSystem: "cartesian2d",
            data: [...left, ...right, { ...middle, itemStyle: { color: theme.ink }, label: { show: false } }],
            links: [...left.map((node) => link(node, node.id, "centre")), ...right.map((node) => link(node, "centre", node.id))],
            symbolSize: 10,
            edgeSymbol: ["none", "arrow"],
            edgeSymbolSize: 7,
            label: label(theme, { fontSize: 11, lineHeight: 13 }),
          },
        ],
      };
    },
  };

  customElements.define(
    "why-chart",
    class extends HTMLElement {
      connectedCallback() {
        this.chart = echarts.init(this, null, { renderer: "svg" });
        this.chart.on("click", ({ data }) => data.href && location.assign(data.href));
        // An observer also fires once at the start, which makes the first drawing.
        this.observer = new ResizeObserver(this.draw);
        this.observer.observe(this);
        darkMode.addEventListener("change", this.draw);
      }

      disconnectedCallback() {
        darkMode.removeEventListener("change", this.draw);
        this.observer.disconnect();
        this.chart.dispose();
      }

      draw = () => {
        const theme = currentTheme();
        const values = JSON.parse(this.getAttribute("values"));
        this.chart.resize();
        this.chart.setOption(
          {
            animation: false,
            color: theme.series,
            textStyle: { fontFamily: theme.font },
            tooltip: {
              formatter: tooltip,
              confine: true,
              backgroundColor: theme.card,
              textStyle: { color: theme.ink, fontSize: 13 },
            },
            ...kinds[this.getAttribute("kind")](values, theme, this.clientWidth, this.clientHeight),
          },
          { notMerge: true },
        );
      };
    },
  );
})();
