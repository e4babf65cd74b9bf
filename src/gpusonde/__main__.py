from gpusonde.tuning import tune


def main() -> None:
    tune()
    from gpusonde.cli import main as command_line

    command_line.main()


if __name__ == "__main__":
    main()
