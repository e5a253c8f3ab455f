"""The yardsticks: `stock.py --port N FILE` is the usual Gradio leaderboard, and without FILE a bare Gradio app."""

import sys

import gradio as gr

with gr.Blocks() as demo:
    box = gr.Textbox(label="Search")
    if files := sys.argv[3:]:
        import pandas as pd

        frame = pd.read_parquet(files[0])
        scripts = frame.set_index("model_id")["run_py"]
        shown = frame[["model_id", "result", "neuron_cores", "wall_s", "hbm_peak_gb"]]
        table = gr.Dataframe(shown, interactive=False)
        code = gr.Code(language="python")

        def search(text):
            return shown[shown["model_id"].str.contains(text, case=False, regex=False)]

        def show(event: gr.SelectData):
            return scripts[event.row_value[0]]

        box.change(search, box, table)
        table.select(show, None, code)

demo.launch(server_port=int(sys.argv[2]), ssr_mode=False)
