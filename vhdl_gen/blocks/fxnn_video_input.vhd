-- An AXI4-Stream video slave: tuser starts a frame, and tlast ends a line. Whatever comes, it passes on whole frames.
--
-- Zeros complete a line that ends early, and a frame whose successor starts early. The rest of a line that is too
-- long is dropped, and so is all that comes between a frame's end and the next tuser. Each of these raises misframed,
-- until the next reset. The end of the frame that is under way at a reset is dropped too, but is no fault.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_video_input is
  generic (
    LINES      : positive;
    LINE_BEATS : positive;
    LANES      : positive;
    WIDTH      : positive;
    SLOT_WIDTH : positive;
    LATENCY    : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    tvalid    : in  std_logic;
    tready    : out std_logic;
    tdata     : in  std_logic_vector((LANES * SLOT_WIDTH + 7) / 8 * 8 - 1 downto 0);
    tuser     : in  std_logic;
    tlast     : in  std_logic;
    misframed : out std_logic;
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(LANES * WIDTH - 1 downto 0)
  );
end entity fxnn_video_input;

architecture rtl of fxnn_video_input is
  signal beat                      : natural range 0 to LINE_BEATS - 1 := 0;
  signal row, rows_missed          : natural range 0 to LINES - 1      := 0;
  signal at_line_end               : std_logic := to_logic(LINE_BEATS = 1);
  signal at_start                  : std_logic := '1';  -- The next beat to pass on is a frame's first.
  signal is_short, is_long         : std_logic := '0';  -- Of the line
  signal has_begun, wrong          : std_logic := '0';
  signal is_early, fills, drops    : std_logic;
  signal valid, passed, is_dropped : std_logic;

  constant IS_ON_TIME : boolean := has_latency("fxnn_video_input", LATENCY, 0);
begin
  -- A beat that starts a frame too early stays on offer while zeros fill this one, since none is ever withdrawn.
  is_early   <= tvalid and tuser and not at_start;
  fills      <= is_short or is_early;
  drops      <= (at_start or is_long) and not tuser and not is_short;
  valid      <= fills or (tvalid and not drops);
  passed     <= valid and out_ready;
  is_dropped <= tvalid and drops;
  tready     <= (drops or (out_ready and not fills)) and not rst;
  out_valid  <= valid;
  misframed  <= wrong;

  each_lane : for lane in 0 to LANES - 1 generate
    out_data((lane + 1) * WIDTH - 1 downto lane * WIDTH) <= (others => '0') when fills = '1'
      else tdata(lane * SLOT_WIDTH + WIDTH - 1 downto lane * SLOT_WIDTH);
  end generate each_lane;

  count : process (clk)
  begin
    if rising_edge(clk) then
      if passed = '1' then
        beat        <= next_count(beat, LINE_BEATS);
        at_line_end <= to_logic(beat = larger(LINE_BEATS - 2, 0));
        at_start    <= at_line_end and to_logic(row = LINES - 1);
        is_short    <= (is_short or (tlast and not fills)) and not at_line_end;
        is_long     <= at_line_end and not tlast and not fills;
        has_begun   <= '1';
        if at_line_end = '1' then
          row <= next_count(row, LINES);
        end if;
      elsif is_dropped = '1' and tlast = '1' then
        is_long     <= '0';
        rows_missed <= next_count(rows_missed, LINES);
      end if;
      -- Before the first start, only the loss of a whole frame's lines is a fault.
      wrong <= wrong or fills or is_long or
               (is_dropped and (has_begun or (tlast and to_logic(rows_missed = LINES - 1))));
      if rst = '1' then
        beat        <= 0;
        row         <= 0;
        rows_missed <= 0;
        at_line_end <= to_logic(LINE_BEATS = 1);
        at_start    <= '1';
        is_short    <= '0';
        is_long     <= '0';
        has_begun   <= '0';
        wrong       <= '0';
      end if;
    end if;
  end process count;
end architecture rtl;
