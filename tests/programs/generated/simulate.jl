# Compiles much, computes in tasks and threads, throws and collects garbage.
using LinearAlgebra, Printf, SparseArrays

@noinline function relax!(grid)
    for j in 2:size(grid, 2)-1, i in 2:size(grid, 1)-1
        grid[i, j] = (grid[i-1, j] + grid[i+1, j] + grid[i, j-1] + sin(grid[i, j+1])) / 4
    end
end

@noinline function tabulate(count)
    table = Dict{String,Any}()
    for i in 1:count
        table[@sprintf("%08d", i)] = try
            i % 100 == 0 ? error("no value") : rand(3)
        catch
            nothing
        end
    end
    sort!(collect(keys(table)))
end

@noinline function simulate(steps)
    grids = [rand(300, 300) for _ in 1:4]
    for _ in 1:steps
        Threads.@threads for grid in grids
            relax!(grid)
        end
        fetch(@async tabulate(3000))
        (sprand(300, 300, 0.01) + 9I) \ (grids[1] * grids[2])[:, 1]
    end
end

simulate(parse(Int, ARGS[1]))
