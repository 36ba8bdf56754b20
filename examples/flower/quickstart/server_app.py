from flwr.app import ArrayRecord, ConfigRecord, Context
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

from quickstart.task import build_net

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context):
    FedAvg().start(
        grid=grid,
        initial_arrays=ArrayRecord(build_net().state_dict()),
        train_config=ConfigRecord({"lr": context.run_config["learning-rate"]}),
        num_rounds=context.run_config["num-server-rounds"],
    )
