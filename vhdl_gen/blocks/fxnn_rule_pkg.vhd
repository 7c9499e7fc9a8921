-- What the rule kernels share. A beat holds 32-bit elements: column after column, each with all its lanes.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

package fxnn_rule_pkg is
  subtype element_type is std_logic_vector(31 downto 0);

  -- From the top: 3 bits of use, 2 of comparison (float >, not float >, =, /=), and the scalar.
  subtype setting_type is std_logic_vector(36 downto 0);

  function use_of (setting : setting_type) return natural;
  function element (data : std_logic_vector; lanes, column, lane : natural) return element_type;
  function flag (data : std_logic_vector; lanes, column, lane : natural) return boolean;
  function passes (value : element_type; setting : setting_type) return boolean;
end package fxnn_rule_pkg;

package body fxnn_rule_pkg is
  function use_of (setting : setting_type) return natural is
  begin
    return to_integer(unsigned(setting(36 downto 34)));
  end function use_of;

  function element (data : std_logic_vector; lanes, column, lane : natural) return element_type is
  begin
    return std_logic_vector(lane_of(data, column * lanes + lane, 32));
  end function element;

  function flag (data : std_logic_vector; lanes, column, lane : natural) return boolean is
  begin
    return unsigned(element(data, lanes, column, lane)) /= 0;
  end function flag;

  -- Floats of one sign are ordered as their bits are. NaN is not greater or less, and both zeros are equal.
  function greater (a, b : element_type) return boolean is
    constant A_SIZE : unsigned(30 downto 0) := unsigned(a(30 downto 0));
    constant B_SIZE : unsigned(30 downto 0) := unsigned(b(30 downto 0));
  begin
    if (A_SIZE(30 downto 23) = 255 and A_SIZE(22 downto 0) /= 0) or
      (B_SIZE(30 downto 23) = 255 and B_SIZE(22 downto 0) /= 0) then
      return false;
    elsif a(31) /= b(31) then
      return b(31) = '1' and (A_SIZE or B_SIZE) /= 0;
    end if;
    return (A_SIZE > B_SIZE) = (a(31) = '0') and A_SIZE /= B_SIZE;
  end function greater;

  function passes (value : element_type; setting : setting_type) return boolean is
  begin
    if setting(33) = '0' then
      return greater(value, setting(31 downto 0)) /= (setting(32) = '1');
    end if;
    return (value = setting(31 downto 0)) /= (setting(32) = '1');
  end function passes;
end package body fxnn_rule_pkg;
